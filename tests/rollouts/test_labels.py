"""The expected labels are model-labelled."""

import os
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read_rollouts

from taskmill.environments.pools.rows import read_rows
from taskmill.rollouts.labels import label_actions
from taskmill.warehouse.records import Action

PATCH = ("shapes/area.py",)
LINES = {
    "explore": [
        "ls -R; cat shapes/area.py | head",
        "sed -n 1,20p shapes/area.py",
        "grep -rn 'pytest' . > /tmp/found",
        "git log -3; git diff; git status; git stash list; git branch",
        "git apply --check fix.diff",
        "pip list | grep numpy",
        "pytest --version",
        "python -m http.server 8000",
        "find . -name __pycache__ | xargs rm -rf",
        "echo 'git commit'",
        "echo 'unclosed",
    ],
    "edit": [
        "sed -i s/a/b/ shapes/area.py",
        "cat > try.py <<E\nimport pytest\nE",
        "echo x | tee -a notes.txt",
        "git checkout -- shapes",
        "git apply fix.diff",
        "black shapes",
        "ruff check --fix .",
        "python -c \"open('shapes/area.py', 'w').write('')\"",
    ],
    "test": [
        "cd /testbed && timeout 60 python -m pytest -q 2>&1 | tail",
        "pytest > out.txt",
        "pytest | tee out.txt",
        "uv run pytest",
        "python try.py",
        "python -c 'import shapes'",
        "./runtests.sh",
        "npm run test:unit",
        "cargo test",
        "make check",
        "black --check .",
    ],
    "build": ["pip install -e .", "pip install test", "make", "npm ci", "python setup.py build"],
    "commit": ["git add -A && git commit -m 'Run pytest'", "git checkout -b fix"],
    "final_message": ["echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git add -A"],
}
# A letter a step, in capitals where it changes a file of the patch.
LETTERS = {
    "explore": "x",
    "plan": "p",
    "edit": "e",
    "build": "b",
    "test": "t",
    "final_message": "f",
}
REAL = {
    "mini_v1_astropy-13033.traj.json": (
        ("astropy/timeseries/core.py", "astropy/timeseries/tests/test_sampled.py"),
        "xxxxetxxxxexeExtetetexttxxpEttef",
    ),
    "mini_v1_django-16255.traj.json": (
        ("django/contrib/sitemaps/__init__.py",),
        "xxetExtetetxxxtef",
    ),
    "sweagent_v1_marshmallow-1867.traj": (("src/marshmallow/fields.py",), "xxbeetxxxEtef"),
    "openhands_v0_events.json": (None, "eeexf"),
    "atif_openhands.json": (None, "ef"),
}


def shell(command, changed=None):
    return Action(turn=1, tool="bash", kind="shell", action=command, changed=changed)


def tool(kind, text="", *paths):
    return Action(turn=1, tool=kind, kind=kind, action=text, paths=paths)


def last(*steps):
    return label_actions([shell(s) if isinstance(s, str) else s for s in steps], PATCH)[-1]


@pytest.mark.parametrize(("label", "line"), [(k, line) for k in LINES for line in LINES[k]])
def test_a_command_is_labelled_by_what_it_does(label, line):
    assert last(line).label == label


def test_tools_are_labelled_by_kind_and_only_the_last_message_is_final():
    kinds = ("read", "search", "plan", "message", "edit", "finish", "message")
    assert [found.label for found in label_actions([tool(kind) for kind in kinds], None)] == [
        *("explore", "explore", "plan", "plan", "edit", "final_message", "final_message")
    ]


def test_a_step_of_several_parts_keeps_their_order_and_takes_the_weightiest():
    found = last("ls; cat a; sed -i s/a/b/ shapes/area.py && pytest && git commit -am x")
    assert (found.label, found.labels) == ("edit", ("explore", "edit", "test", "commit"))


@pytest.mark.parametrize(
    ("steps", "edits_patch"),
    [
        (["sed -i s/a/b/ /testbed/shapes/area.py"], True),
        (["cd shapes && perl -pi -e s/a/b/ area.py"], True),
        (["cd shapes", "sed -i s/a/b/ area.py"], True),
        (["for f in shapes/*.py; do sed -i s/a/b/ $f; done"], True),
        (["git apply <<E\n--- a/shapes/area.py\n+++ b/shapes/area.py\nE"], True),
        ([tool("edit", "x", "/srv/project/shapes/area.py")], True),
        (["cp shapes/area.py shapes/area.py.bak"], False),
        (["cp shapes/area.py /tmp/shapes/area.py"], False),
        (["rm try.py"], False),
    ],
)
def test_an_edit_of_the_patch_is_told_from_one_of_scratch_files(steps, edits_patch):
    found = last(*steps)
    assert (found.label, found.edits_patch) == ("edit", edits_patch)


def test_a_script_that_rewrites_the_code_edits_when_it_is_run():
    script = tool("edit", "from pathlib import Path\nPath('shapes/area.py').write_text('')", "x.py")
    assert not last(script).edits_patch
    assert last(script, "python x.py").edits_patch


def test_a_reproduction_that_makes_files_is_still_a_test():
    script = tool("edit", "open('sample.csv', 'w')", "reproduce.py")
    assert last(script, "python reproduce.py").labels == ("test",)


def test_watched_changes_overrule_the_text():
    assert last(shell("sed -i s/a/b/ shapes/area.py", changed=())).label == "explore"
    assert last(shell("./unknown", changed=PATCH)).edits_patch
    assert last(shell("pytest", changed=("report.html",))).labels == ("test",)


WORDS = sorted({word for lines in LINES.values() for line in lines for word in line.split()})


@settings(max_examples=150, deadline=None, database=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=8).map(" ".join))
def test_any_text_gets_a_label(line):
    found = last(line)
    assert found.label in found.labels


@pytest.mark.parametrize("name", REAL)
def test_the_steps_of_a_real_run_have_their_labels(name):
    if not (data := os.environ.get("TASKMILL_OUTSIDE_DATA")):
        pytest.skip("TASKMILL_OUTSIDE_DATA names no folder of other tools' files.")
    path, (patch, expected) = Path(data, "formats", name), REAL[name]
    [run] = read_rollouts(path, list(read_rows(path)), {}).trajectories
    found = label_actions(run.episode.actions, patch)
    letters = (LETTERS[s.label].upper() if s.edits_patch else LETTERS[s.label] for s in found)
    assert "".join(letters) == expected
