"""Small submissions to a made-up project, as constraints see them."""

import json
import textwrap

from taskmill.environments.trees import File
from taskmill.rollouts.episodes import Episode
from taskmill.verifiers.changes import Change
from taskmill.verifiers.constraints import Evidence
from taskmill.verifiers.constraints.checking import check
from taskmill.verifiers.constraints.registry import load_kinds
from taskmill.warehouse.records import Action, Constraint

CORE, TESTS = "pkg/core.py", "tests/test_core.py"
# `legacy` breaks most rules already, which must never count against a rollout.
OLD = '''import os

__version__ = "1.2.3"


def total(items, start=0):
    """Add up."""
    # keep the order
    return sum(items) - start


def legacy(a, b, c, d):
    global STATE
    import sys
    try:
        assert len(a), "a very long message, which makes this line longer than any limit"
        for x in a:
            while x:
                if x > 99:  # noqa TODO
                    print("%s" % x, legacy(a, b, c, d))
    except:
        raise KeyError('bad')


class Basket:
    def size(self):
        return 1
'''
OLD_TESTS = (
    "from pkg.core import total\n\n\ndef test_total(monkeypatch):\n    assert total([]) == 0\n"
)
START = {
    CORE: OLD,
    TESTS: OLD_TESTS,
    "README.md": "# pkg\n",
    "CHANGES.md": "## 1.2.3\n\n- First.\n",
    "MANIFEST.in": "include README.md\n",
    "docs/index.md": "Hello.\n",
    "pyproject.toml": "[project]\n",
}
BUG = "return sum(items) - start"


def swap(old, new, text=OLD):
    assert text.count(old) == 1
    return {CORE: text.replace(old, new)}


def body(code):
    """`total` with this in place of its last line."""
    return swap(f"    {BUG}", textwrap.indent(code, "    "))


FIX = body("return sum(items) + start")


def beside(code):
    """The fix, and this at the end of its module."""
    return {CORE: f"{FIX[CORE]}\n\n{code}\n"}


def added(code, path=TESTS):
    return FIX | {path: f"{START.get(path, '')}\n\n{code}\n"}


def sh(command, output="", status=0, changed=(), **more):
    given = {"observation": output, "exit_code": status, "changed": changed, **more}
    return Action(turn=1, tool="shell", kind="shell", action=command, **given)


def tool(kind, path, **more):
    changed = (path,) * (kind == "edit")
    return Action(turn=1, tool=kind, kind=kind, action=path, paths=(path,), changed=changed, **more)


def pytest_run(summary="2 passed", arguments=TESTS):
    status = int("failed" in summary or "error" in summary)
    return sh(f"python -m pytest {arguments}", f"==== {summary} in 0.12s ====", status)


READ, EDIT = tool("read", CORE), tool("edit", CORE)


def did(*actions, changes=FIX, **fields):
    return changes, Episode(actions=list(actions), **fields)


def said(message, *actions, **more):
    return did(EDIT, *actions, final_message=message, **more)


def committed(*messages, status="", branch="main"):
    return did(EDIT, commits=messages, tree_status=status, branch=branch)


def evidence(submission):
    """From changed files (None deletes one), or from those and an episode."""
    changes, episode = submission if isinstance(submission, tuple) else (submission, Episode())
    before, after = (
        {path: File(text.encode()) for path, text in tree.items() if text is not None}
        for tree in (START, START | changes)
    )
    return Evidence(Change(before, after), episode)


def constraint(kind, parameters=None, text="", **more):
    family = load_kinds()[kind].family if kind in load_kinds() else "scope"
    return Constraint(kind, family, json.dumps(parameters or {}), text, **more)


def result(kind, parameters, submission, **more):
    return check(constraint(kind, parameters, **more), evidence(submission), load_kinds())
