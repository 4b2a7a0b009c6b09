"""A workspace for each sort of task that needs Docker, made by the first test that asks for it."""

import shutil
import tempfile
from pathlib import Path

import pytest
from awkward import BUILD_IMAGE, DIGITS, FIX, FIX_TESTS, LEDGER, SERVICES
from helpers import BASE_IMAGE, context_of, saved, settings, value
from histories import commit, git, postage_repository
from images import image_of, row_of

from taskmill.api import Workspace
from taskmill.environments.trees import File, read_tree, write_tree

ANSWER = "remainder_in_cents"
_SITE = "usr/local/lib/python3.11/dist-packages"


def only_problem(workspace, where="true"):
    task_id = value(workspace, f"select task_id from tasks where status = 'admitted' and {where}")
    return context_of(workspace).problem(task_id)


def _new_folder(root):
    return Path(tempfile.mkdtemp(dir=root.parent))


def _postage(root, steps, files):
    """Its image has the fix in its history, in a second clone and in an installed copy."""
    folder = postage_repository(_new_folder(root) / "postage")
    row = row_of(
        folder,
        "HEAD~",
        "postage",
        "tests",
        problem_statement="Add round_up(cents, coin=5) to postage.prices.",
        FAIL_TO_PASS=["tests/test_cash.py::test_round_up"],
        PASS_TO_PASS=[],
    )
    files |= {f"{_SITE}/postage/{p}": f for p, f in read_tree(folder / "postage").items()}
    steps += "\nRUN mkdir /srv/clone && cp -a .git /srv/clone/"
    row["image"] = image_of(folder, row["base_commit"], steps, files)
    return row


def _imported(root, *paths):
    assert Workspace(root, settings()).import_tasks(*paths).admitted == len(paths)


def in_own_image(once):
    """A row that is a task like our own. Its library needs a variable that its image sets."""

    def make(root):
        hook = (
            b"import os, sys\nif 'FRANKED' not in os.environ:\n    sys.modules['postage'] = None\n"
        )
        steps = 'ENV PYTHONPATH=/site FRANKED="a \\"b\\""'
        row = _postage(root, steps, {"site/sitecustomize.py": File(hook)})
        _imported(root, saved(root.with_suffix(".jsonl"), row))

    return once("own-image", make)


def beside_its_tests(once, bench):
    """A row whose library only root can import, so that pytest runs in its image as it is."""

    def make(root):
        (site,) = bench.runtime.glob("lib/*/site-packages")
        files = {f"site/{path}": file for path, file in read_tree(site).items()}
        hook = b"import os, sys\nif os.getuid():\n    sys.modules['postage'] = None\n"
        row = _postage(root, "ENV PYTHONPATH=/site", files | {"site/sitecustomize.py": File(hook)})
        _imported(root, saved(root.with_suffix(".jsonl"), row))

    return once("beside", make)


def at_a_terminal(once):
    """`touch` has no files. The image of `coding` has a history."""

    def make(root):
        pool = _new_folder(root)
        for text in ("wrong\n", f"{ANSWER}\n"):
            commit(pool / "notes", "Write", {"notes.txt": text})
        image = image_of(pool / "notes", git(pool / "notes", "rev-parse", "HEAD~").strip())
        for name, base, path in (("touch", BASE_IMAGE, "/done"), ("coding", image, "done")):
            files = {
                "task.toml": f'[environment]\ndocker_image = "{base}"\n'
                '[verifier.env]\nWANTED = "a \\"b\\""\n',
                "instruction.md": f"Make the file {path}.",
                "solution/solve.sh": f"touch {path}\n",
                "tests/test.sh": f"ls {path} | wc -l > /logs/verifier/reward.txt\n",
            }
            write_tree({p: File(text.encode()) for p, text in files.items()}, pool / name)
        _imported(root, pool / "touch", pool / "coding")

    return once("terminal", make)


def with_extension(once):
    """Built on the host. Its one task is a fix in C."""
    if BUILD_IMAGE is None or shutil.which("gcc") is None:
        pytest.skip("It needs gcc, here and in the image that TASKMILL_TEST_BUILD_IMAGE names.")

    def make(root):
        folder = _new_folder(root) / "ledger"
        tree = {p: f for p, f in read_tree(LEDGER).items() if "__pycache__" not in p}
        write_tree(tree, folder)
        public = {"pyproject.toml": ('"acme-units"', "")}
        public["ledger/amounts.py"] = ("from acme_units import CENTS", "CENTS = 100")
        commit(folder, "Start", public)
        message = "Give a negative number the check digit of its absolute value"
        commit(folder, message, {DIGITS: FIX, "tests/test_ledger.py": FIX_TESTS})
        table = {"variables": SERVICES["variables"]}
        workspace = Workspace(root, settings(source={"ledger": table}, pool={}))
        assert workspace.add(str(folder)).failed == {}
        assert workspace.grow(to=1, kinds=["history"]).reached

    sandbox = {"docker_image": BUILD_IMAGE}
    return Workspace(once("extension", make).root, settings(sandbox=sandbox))
