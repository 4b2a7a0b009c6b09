import shutil

import pytest
from helpers import context_of, copy_of, patch_with, problem_of, rows, solved
from histories import commit, git, pad_repository

from taskmill.environments.history import Bases
from taskmill.environments.junit import read_reports
from taskmill.environments.recipes import Recipe
from taskmill.environments.repositories import Repository
from taskmill.verifiers.grading import grade

INSTALL = "mkdir -p node_modules/dot && echo 'module.exports = \".\"' > node_modules/dot/index.js"


@pytest.fixture(scope="module")
def cash(varied):
    return problem_of(varied, "kind = 'history'")


@pytest.fixture(scope="module")
def padded(built, tmp_path_factory):
    if shutil.which("node", path="/usr/local/bin:/usr/bin") is None:
        pytest.skip("Node.js is not installed.")
    folder = tmp_path_factory.mktemp("padded")
    workspace = copy_of(built, folder / "workspace", source={"pad": {"setup": [INSTALL]}})
    assert workspace.add(f"file://{pad_repository(folder / 'pad')}").failed == {}
    assert workspace.grow(to=5, kinds=["history"]).after == 1
    return problem_of(workspace, "repo_id = 'pad' and licence = 'ISC' and weak_verifier")


def test_a_statement_gives_the_new_interface_and_nothing_of_the_diff(cash):
    statement = cash.verifier.statement
    assert statement.startswith("# Add round_up for cash\n")
    assert "def round_up(cents, coin=5):" in statement
    assert "assert round_up(101) == 105" in statement
    assert not [word for word in ("remainder", "#12", "Signed", "333") if word in statement]
    assert "tests/test_cash.py" not in cash.start


def test_a_commit_is_joined_to_its_own_tests_by_its_revision(varied):
    query = """select bool_or(test_id like '%cash%') from tasks
               join baseline_tests using (environment_id, revision_id)"""
    assert rows(varied, query) == [(True,)]


def test_a_commit_that_changes_no_behaviour_is_rejected_and_no_environment_is_added(varied):
    assert rows(varied, "select reason from rejections where kind = 'history'") == [
        ("no_failing_test",)
    ]
    assert rows(varied, "select count(distinct environment_id) from tasks") == [(1,)]


def test_another_solution_passes_and_one_for_the_shown_calls_fails(cash):
    def outcome(body):
        code = cash.start["postage/prices.py"].data + b"\ndef round_up(cents, coin=5):\n    " + body
        patch = patch_with(cash, cash.start, {"postage/prices.py": code})
        return grade(cash, patch, stop_early=True, check_machine=False).outcome

    assert outcome(b"return (cents + coin - 1) // coin * coin\n") == "pass"
    assert outcome(b"return {101: 105}.get(cents, cents)\n") == "fail"


def test_commits_share_a_build_until_their_dependencies_change(built, tmp_path):
    folder = tmp_path / "lib"
    commit(folder, "One", {"lib.py": "A = 1\n", "requirements.txt": "pluggy\n"})
    commit(folder, "Two", {"lib.py": "B = 2\n"})
    commit(folder, "Three", {"requirements.txt": "iniconfig\n"})
    ids, repository = tuple(git(folder, "rev-list", "HEAD").split()), Repository(folder)
    builder = context_of(copy_of(built, tmp_path / "workspace")).builder

    def build(name):
        bases = Bases(builder, repository, "lib", Recipe(), (), ids)
        return bases.for_tree(repository.tree(name), name).environment.environment_id

    third, second, first = map(build, ids)
    assert first == second != third


def test_a_javascript_commit_is_graded_by_its_junit_report(padded):
    assert grade(padded, padded.task.reference_patch).outcome == "pass"
    assert grade(padded, b"").failed_tests == ["takes a filler", "repeats a longer filler"]
    statement = padded.verifier.statement
    assert ("filler: dot" in statement, "- repeats a longer filler" in statement) == (True, True)
    assert not [word for word in ("xyxya", "padStart") if word in statement]


def test_a_javascript_patch_cannot_change_how_it_is_tested_or_write_the_report(padded):
    emptied = patch_with(padded, padded.start, {"test/pad.js": b"", "package.json": b"{}"})
    result = grade(padded, emptied)
    assert (result.outcome, result.ignored_paths) == ("fail", ["package.json", "test/pad.js"])
    code = solved(padded)["index.js"].data + b"process.env.JUNIT_XML\n"
    forged = grade(padded, patch_with(padded, padded.start, {"index.js": code}))
    assert (forged.outcome, forged.cheats[0].shortcut) == ("fail", "forged_result")


def test_a_report_is_read_whatever_its_runner_put_in_it():
    report = """<testsuites><testsuite name="outer"><testcase classname="test" name="a"/>
        <testcase classname="c" name="twice"><error>\x1b[31m&#x1B;</error></testcase>
        <testcase classname="c" name="twice"/><testcase classname="c" name="s"><skipped/></testcase>
        </testsuite></testsuites>"""
    bomb = '<!DOCTYPE a [<!ENTITY b "c">]><testcase name="&b;"/>'
    found = read_reports([report, "<testsuite><testcase name='cut'/>", bomb])
    assert found == {"outer::a": "passed", "c::twice": "failed", "c::s": "skipped"}
