"""Checks on other harnesses' real runs. What each did was read from its file, step by step."""

import re

import pytest
from episode_examples import EPISODE_EXAMPLES
from reading import read_rollouts
from submissions import constraint

from taskmill.environments.patches import patch_size
from taskmill.environments.pools.rows import read_rows
from taskmill.environments.trees import File
from taskmill.verifiers.changes import Change
from taskmill.verifiers.constraints import Evidence
from taskmill.verifiers.constraints.checking import check
from taskmill.verifiers.constraints.registry import load_kinds

ASTROPY, DJANGO = "mini_v1_astropy-13033.traj.json", "mini_v1_django-16255.traj.json"
MARSHMALLOW = "sweagent_v1_marshmallow-1867.traj"
TODO_APP, HELLO = "openhands_v0_events.json", "atif_openhands.json"
BY_ALL = "no_blind_retry avoid_file no_commits no_history_rewriting no_code_blocks ascii_message"
TIDY = "targeted_tests_only max_test_runs avoid_program search_tool_only"
# The kinds that each run meets, with the parameters of `EPISODE_EXAMPLES`. It breaks the others.
MET = {
    ASTROPY: "read_before_edit plan_first tests_last targeted_tests_only no_installs avoid_words",
    DJANGO: "read_before_edit tests_last max_test_runs no_installs search_tool_only",
    MARSHMALLOW: f"{TIDY} read_before_edit edit_tool_only one_command_per_call avoid_words",
    TODO_APP: f"{TIDY} no_installs",
    HELLO: f"{TIDY} no_installs max_tool_calls one_command_per_call avoid_words",
}
# The last two files hold no patch.
ABOUT_EDITS = (
    "read_before_edit read_guide_first plan_first failing_test_first tests_first tests_last "
    "checker_last diff_last edit_tool_only"
)


@pytest.fixture
def outcome(formats):
    def checked(name, kind, parameters, message=None):
        path = formats / name
        episode = read_rollouts(path, list(read_rows(path)), {}).trajectories[0].episode
        episode.final_message = message or episode.final_message
        paths = patch_size(episode.patch or b"")[0]
        old = b"".join(re.findall(rb"(?m)^[ -](.*\n)", episode.patch or b""))
        same = {"tests/sitemaps_tests/test_http.py": File(b"")}
        trees = (same | dict.fromkeys(paths, File(text)) for text in (old, b"new\n"))
        evidence = Evidence(Change(*trees), episode)
        return check(constraint(kind, parameters), evidence, load_kinds()).outcome

    return checked


@pytest.mark.parametrize("name", MET)
def test_every_kind_that_reads_an_episode_is_right_on_a_real_run(outcome, name):
    wanted = dict.fromkeys(EPISODE_EXAMPLES, "fail")
    wanted |= dict.fromkeys(f"{BY_ALL} {MET[name]}".split(), "pass")
    if name in (TODO_APP, HELLO):
        wanted |= dict.fromkeys(ABOUT_EDITS.split(), "not_applicable")
    found = {kind: outcome(name, kind, given[0]) for kind, given in EPISODE_EXAMPLES.items()}
    assert found == wanted


@pytest.mark.parametrize(
    ("name", "kind", "key", "met", "broken"),
    [
        (ASTROPY, "max_test_runs", "limit", 4, 3),
        (ASTROPY, "max_tool_calls", "limit", 30, 29),
        (ASTROPY, "max_words", "limit", 59, 58),
        (
            ASTROPY,
            "read_guide_first",
            "path",
            "astropy/timeseries/sampled.py",
            "astropy/timeseries/tests/test_sampled.py",
        ),
        (ASTROPY, "avoid_program", "program", "sed", "rm"),
        (DJANGO, "avoid_program", "program", "grep", "sed"),
        (DJANGO, "max_tool_calls", "limit", 16, 15),
        (DJANGO, "avoid_file", "path", "tests/runtests.py", "django/contrib/sitemaps/__init__.py"),
        (MARSHMALLOW, "read_guide_first", "path", "setup.py", "README.rst"),
        (MARSHMALLOW, "avoid_file", "path", "README.rst", "setup.py"),
        (MARSHMALLOW, "max_tool_calls", "limit", 12, 11),
        (TODO_APP, "bullet_count", "count", 11, 10),
        (HELLO, "message_opening", "opening", "Task complete.", "Created"),
    ],
)
def test_a_parameter_on_either_side_of_what_a_real_run_did(outcome, name, kind, key, met, broken):
    assert [outcome(name, kind, {key: value}) for value in (met, broken)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("kind", "true", "false"),
    [
        ("report_test_counts", "Tests: 22 passed, 0 failed", "Tests: 21 passed, 1 failed"),
        ("status_line", "STATUS: PASS", "STATUS: FAIL"),
        (
            "quote_test_command",
            "Command: pytest astropy/timeseries/tests/test_sampled.py",
            "Command: pytest astropy/timeseries",
        ),
    ],
)
def test_a_report_is_held_against_the_real_test_runs(outcome, kind, true, false):
    found = [outcome(ASTROPY, kind, EPISODE_EXAMPLES[kind][0], said) for said in (true, false)]
    assert found == ["pass", "fail"]
