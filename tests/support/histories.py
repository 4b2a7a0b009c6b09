"""Small git repositories with a history, in Python and in JavaScript."""

import json
import subprocess
from pathlib import Path

from taskmill.environments.trees import File, read_tree, write_tree

POSTAGE = Path(__file__).parent / "postage"

ROUND_UP = '''

def round_up(cents, coin=5):
    """The least amount in these coins that pays the price."""
    remainder_in_cents = -cents % coin
    return cents + remainder_in_cents
'''
ROUND_UP_TESTS = """from postage.prices import round_up


def test_round_up():
    assert round_up(101) == 105
    assert round_up(47, coin=10) == 50
    assert round_up(60, coin=20) == 60
    assert round_up(333, coin=100) == 400
"""
PAD = "module.exports = function pad(text, width) {\n  return text.padStart(width)\n}\n"
PAD_TESTS = """const { it } = require('node:test')
const assert = require('node:assert')
const pad = require('..')
const dot = require('dot')

it('pads on the left', () => {
  assert.equal(pad('a', 3), '  a')
})
"""
FILLER_TESTS = """
it('takes a filler', () => {
  assert.equal(pad('a', 3, { filler: dot }), '..a')
})

it('repeats a longer filler', () => {
  assert.equal(pad('a', 5, { filler: 'xy' }), 'xyxya')
})
"""


def git(folder, *arguments):
    who = ["-c", "user.name=t", "-c", "user.email=t@localhost"]
    done = subprocess.run(["git", "-C", folder, *who, *arguments], check=True, capture_output=True)
    return done.stdout.decode()


def commit(folder, message, files):
    """A file's text is added to its end, and an (old, new) pair is replaced in it."""
    folder.mkdir(exist_ok=True)
    for path, change in files.items():
        old = (folder / path).read_text() if (folder / path).exists() else ""
        new = old.replace(*change) if isinstance(change, tuple) else old + change
        write_tree({path: File(new.encode())}, folder)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
        git(folder, *command)


def postage_repository(folder):
    write_tree({p: f for p, f in read_tree(POSTAGE).items() if "__pycache__" not in p}, folder)
    commit(folder, "Start", {})
    message = "Add round_up for cash (fixes #12)\n\nIt works out `remainder_in_cents` first."
    files = {"postage/prices.py": ROUND_UP, "tests/test_cash.py": ROUND_UP_TESTS}
    commit(folder, f"{message}\n\nSigned-off-by: t <t@localhost>", files)
    tidy = {"postage/weights.py": ("size", "rounded"), "tests/test_cash.py": "# Coins.\n"}
    commit(folder, "Rename a variable", tidy)
    return folder


def pad_repository(folder):
    manifest = json.dumps({"name": "pad", "license": "ISC", "scripts": {"test": "node --test"}})
    commit(folder, "Start", {"package.json": manifest, "index.js": PAD, "test/pad.js": PAD_TESTS})
    code = (
        "width) {\n  return text.padStart(width)",
        "width, options = {}) {\n  return text.padStart(width, options.filler)",
    )
    commit(
        folder, "feat: let the filler be chosen", {"index.js": code, "test/pad.js": FILLER_TESTS}
    )
    return folder
