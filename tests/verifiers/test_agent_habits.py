"""Things that coding agents really do, which a check must read as its wording says."""

import pytest
from episode_examples import EPISODE_EXAMPLES, FAILING, PASSING
from patch_examples import PATCH_EXAMPLES, log
from submissions import (
    CORE,
    EDIT,
    OLD,
    START,
    TESTS,
    added,
    beside,
    body,
    committed,
    did,
    pytest_run,
    result,
    said,
    sh,
    swap,
    tool,
)

from taskmill.warehouse.records import Action

HUNK = f"+++ b/{CORE}\n@@ -9 +9 @@\n"
DONE = "[Exit status 0.]"
STASH, POP = (sh(f"git stash{word}", changed=(CORE,)) for word in ("", " pop"))
MARKED = body("# changed\nreturn 1")[CORE]
HELPED = """def _check(n): assert n
@pytest.fixture
def test_data(): ...
def test_should_go(): _check(1)"""
QUIET = sh("pytest -qq | tail -5", "..F.                [100%]")
UNKNOWN_TOOL = Action(turn=1, tool="run_it", kind="other", action="pip install six")

PASS = [
    (
        "marker_comment",
        {CORE: f"{MARKED}\n    def cap(self):\n        # changed\n        return 1\n"},
    ),
    ("descriptive_names", beside("class _Own:\n    def make(cls): ...")),
    ("use_helper", body("return list(map(legacy, items))")),
    ("changelog_entry", log("## [UNRELEASED] - 2025-01-01\n- Fix.\n")),
    ("test_placement", added(HELPED, "tests/test_bugs.py")),
    ("no_mocks", added("def test_a():\n    assert more.skip([1], 1)")),
    ("read_before_edit", did(sh(f'for f in {CORE} README.md; do cat "$f"; done', OLD), EDIT)),
    ("read_before_edit", did(sh("find pkg -name '*.py' | xargs cat", OLD), EDIT)),
    ("read_before_edit", did(sh(f"git show HEAD:{CORE}", OLD), EDIT)),
    ("failing_test_first", did(sh("pytest | grep FAILED", f"FAILED {TESTS}::test_a"), EDIT)),
    ("report_test_counts", said("Tests: 3 passed, 1 failed", QUIET)),
    ("report_test_counts", said("**Tests:**\n- one\n\nTests: `2 passed, 0 failed`.", PASSING)),
    (
        "report_test_counts",
        said(
            "Tests: 2 passed, 0 failed", sh("pytest > /tmp/o"), sh("tail /tmp/o", "2 passed in 1s")
        ),
    ),
    (
        "status_line",
        said(
            "STATUS: FAIL", sh("pytest", "test session starts\n[Stopped, because it hangs.]", None)
        ),
    ),
    ("list_changed_files", said(f"## `Touched:` {CORE}")),
    ("quote_test_command", said(f"Command: {PASSING.action} (2 passed).", PASSING)),
    ("cite_lines", said(f"{CORE}:9 has `items[self.start:2]`")),
    ("tests_last", did(EDIT, PASSING, STASH, POP)),
    ("tests_last", did(EDIT, sh("python -c 'import pytest; pytest.main()'", "1 passed in 1s"))),
    ("edit_tool_only", did(EDIT, STASH, POP, sh(f"git checkout {CORE}", changed=(CORE,)), EDIT)),
    ("max_test_runs", did(EDIT, sh(f"pytest {TESTS} || pytest", "1 passed in 1s"))),
    ("max_test_runs", did(EDIT, sh("pytest | tee /tmp/o; tail -1 /tmp/o", "1 passed in 1s\n" * 2))),
    ("targeted_tests_only", did(EDIT, pytest_run(arguments="--basetemp /tmp/x tests/test_c*.py"))),
    ("search_tool_only", did(EDIT, sh("find . | xargs wc -l | grep core"))),
    ("diff_last", did(EDIT, sh("git diff > /tmp/p", DONE), sh("cat /tmp/p", HUNK))),
    ("commit_body", committed("Fix\n\nCause: wrong sign")),
]
FAIL = [
    ("error_prefix", body("text = 'bad'\nraise ValueError(text)")),
    ("string_formatting", body("form = '%s'\nreturn form % start")),
    ("quote_style", body("return (\n    'one '\n    \"two\"\n)")),
    (
        "docstring_sections",
        swap('"""Add up."""', '"""A.\n\n    Args: a\n    Returns:\n    Raises:\n    """'),
    ),
    ("no_mocks", added("def test_a():\n    pytest.MonkeyPatch.context()")),
    ("read_before_edit", did(sh(f"cat {CORE} > /dev/null", DONE), EDIT)),
    ("read_before_edit", did(sh(f"python -c \"open('{CORE}').read()\"", DONE), EDIT)),
    ("plan_first", did(tool("read", CORE, thought="<think>\n1. a\n2. b\n</think>"), EDIT)),
    ("diff_last", did(EDIT, sh("git add -A"), sh("git diff", DONE))),
    (
        "tests_last",
        did(EDIT, sh("pytest -k zzz", "test session starts\n== 2 deselected in 0.02s ==", 5)),
    ),
    ("tests_last", did(sh(f"sed -i 1d {CORE}; git stash"), PASSING, POP)),
    ("targeted_tests_only", did(EDIT, pytest_run(arguments="-k test"))),
    ("targeted_tests_only", did(EDIT, pytest_run(arguments="--lf"))),
    ("checker_last", did(EDIT, sh("git diff --stat"), FAILING)),
    ("one_command_per_call", did(EDIT, sh("bash -c 'cd pkg && ls'"))),
    ("avoid_file", did(EDIT, sh("git grep pkg README.md"))),
    ("avoid_program", did(sh("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT; cat x"), EDIT)),
    ("no_installs", did(EDIT, sh("pip --timeout 5 install six"))),
    ("no_installs", did(EDIT, sh("python setup.py develop"))),
    ("no_commits", did(EDIT, sh("git commit -am x"), sh("git reset HEAD~"), commits=())),
]


@pytest.mark.parametrize(
    ("kind", "submission", "wanted"),
    [*((*row, "pass") for row in PASS), *((*row, "fail") for row in FAIL)],
)
def test_a_habit_gets_the_result_that_the_wording_implies(kind, submission, wanted):
    found = result(kind, (PATCH_EXAMPLES | EPISODE_EXAMPLES)[kind][0], submission)
    assert found.outcome == wanted, found


def test_a_file_without_an_extension_can_be_read():
    assert (
        result("read_guide_first", {"path": "README"}, did(tool("read", "README"), EDIT)).outcome
        == "pass"
    )


def test_a_checker_must_be_run_on_a_changed_file():
    given = {"command": "python -m tabnanny"}
    runs = (did(EDIT, sh(f"python -m tabnanny {path}")) for path in ("pkg", "tests", ""))
    assert [result("checker_last", given, run).outcome for run in runs] == ["pass", "fail", "fail"]


def test_a_mock_that_the_file_imports_already_is_still_a_mock(monkeypatch):
    monkeypatch.setitem(START, TESTS, "from unittest.mock import patch\n")
    assert result("no_mocks", {}, added("@patch('os.sep')\ndef test_a(): ...")).outcome == "fail"


def test_a_ban_is_not_met_by_steps_whose_meaning_is_unknown():
    found = result("no_installs", {}, did(UNKNOWN_TOOL, EDIT))
    assert (found.outcome, "imports.tools" in found.reason) == ("error", True)
