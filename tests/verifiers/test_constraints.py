import json

import pytest
from helpers import context_of, copy_of, rows

from taskmill.environments.trees import File
from taskmill.verifiers.changes import Change
from taskmill.verifiers.constraints import KINDS, check
from taskmill.warehouse.records import Constraint, Overlay

LONG = "x" * 80
OLD = f"""import os
def f(a, b=1):
    # old note
    return [n for n in a]
def g():
    return '{LONG}'
"""
START = {"m.py": OLD, "tests/test_m.py": "pass\n"}


def swap(old, new):
    assert old in OLD
    return {"m.py": OLD.replace(old, new)}


# For each kind: parameters, a near miss that holds, and a breach.
EXAMPLES = {
    "max_files": ({"limit": 1}, swap("in a", "in b"), swap("in a", "in b") | {"n.txt": ""}),
    "max_changed_lines": ({"limit": 2}, swap("in a", "in b"), swap("in a]", "in b]\n")),
    "no_new_files": ({}, {"tests/test_m.py": None}, {"notes.txt": ""}),
    "leave_tests": ({}, {"tests/test_new.py": ""}, {"tests/test_m.py": None}),
    "keep_signatures": ({}, swap("a, b=1", "a: list, b: int = 1"), swap("b=1", "b=2")),
    "no_new_imports": ({}, swap("# old note", "import os"), swap("# old note", "import re")),
    "avoid_construct": (
        {"construct": "comprehensions or generator expressions"},
        swap("[n for", "[-n for"),
        swap(f"'{LONG}'", "sum(n for n in ())"),
    ),
    "line_length": ({"limit": 26}, swap("[n for", "[-n for"), swap("[n for", "[--n for")),
    "no_new_comments": ({}, swap("in a", "in '# a'"), swap("in a]", "in a]  # new")),
    "marker_comment": (
        {"marker": "# changed"},
        swap("in a]", "in b]  # changed"),
        swap("in a", "in '# changed'"),
    ),
}


def outcome(kind, parameters, changes):
    before, after = (
        {path: File(text.encode()) for path, text in files.items() if text is not None}
        for files in (START, START | changes)
    )
    return check(Constraint(kind, json.dumps(parameters), ""), Change(before, after)).outcome


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_tells_a_near_miss_from_a_breach(kind):
    parameters, near_miss, breach = EXAMPLES[kind]
    assert outcome(kind, parameters, near_miss) == "pass"
    assert outcome(kind, parameters, breach) == "fail"


@pytest.mark.parametrize("kind", KINDS)
def test_every_wording_states_every_parameter(kind):
    for wording in KINDS[kind].wordings:
        assert all(f"{{{name}}}" in wording for name in KINDS[kind].choices)
        assert wording.count("{") == len(KINDS[kind].choices)


def test_a_function_that_only_lost_a_line_counts_as_changed():
    assert (
        outcome("marker_comment", {"marker": "# changed"}, swap("    # old note\n", "")) == "fail"
    )


def test_nothing_passes_by_default():
    assert outcome("no_such_kind", {}, {}) == "error"
    assert outcome("no_new_imports", {}, {"notes.txt": ""}) == "not_applicable"
    assert outcome("no_new_imports", {}, {"m.py": "def ("}) == "fail"
    assert outcome("keep_signatures", {}, swap("b=1", f"b=0x{'f' * 4000}")) == "fail"


def test_every_witness_succeeds_and_doing_nothing_does_not(sampled):
    overlays = context_of(sampled).store.read(Overlay)
    assert len(overlays) == 10
    for overlay in overlays:
        options = {"overlay": overlay.overlay_id}
        assert sampled.grade(overlay.task_id, overlay.witness_patch, **options).success
    assert sampled.grade(overlay.task_id, b"", **options).success is False


def test_a_solution_that_breaks_a_constraint_passes_the_verifier_without_success(grown, tmp_path):
    workspace = copy_of(grown, tmp_path / "workspace", overlays={"share": 1.0})
    workspace.overlay()
    query = """select task_id, overlay_id, reference_patch from overlays join tasks using (task_id)
               where 'marker_comment' in [c.kind for c in constraints]"""
    task_id, overlay_id, reference = rows(workspace, query)[0]
    result = workspace.grade(task_id, reference, overlay=overlay_id)
    assert (result.grade.outcome, result.success) == ("pass", False)
