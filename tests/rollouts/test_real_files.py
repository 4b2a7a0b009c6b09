"""Files that other tools wrote. The figures were worked out from the files, without the readers."""

import hashlib

import pytest
from reading import read_rollouts

from taskmill.environments.pools.rows import read_rows

# The task, the start of the patch's SHA-256, the turns and the cost.
RUNS = {
    "mini_v1_astropy-13033.traj.json": ("astropy__astropy-13033", "71d2330a251d", 32, 0.4476438),
    "mini_v1_django-16255.traj.json": ("django__django-16255", "f9619b7a8eba", 17, 0.0893484),
    "sweagent_v1_marshmallow-1867.traj": (
        "marshmallow-code__marshmallow-1867",
        "2591081c989f",
        13,
        None,
    ),
    "sweagent_all_preds.jsonl": ("pydicom__pydicom-1458", "482f91caab12", None, None),
    "openhands_v0_events.json": (None, None, 5, None),
    "atif_openhands.json": (None, None, 2, 0.00135),
}
REPORT = "swebench_report_astropy-13033.json"


def read(path):
    return read_rollouts(path, list(read_rows(path)), {})


@pytest.mark.parametrize("name", RUNS)
def test_a_real_run_has_its_patch_turns_and_cost(formats, name):
    found = read(formats / name)
    [run] = found.trajectories
    patch = run.episode.patch and hashlib.sha256(run.episode.patch).hexdigest()[:12]
    cost = run.episode.cost_usd and round(run.episode.cost_usd, 9)
    assert (run.external_id, patch, run.episode.turns, cost) == RUNS[name]
    assert (found.bad_rows, run.episode.error, run.episode.truncated) == ([], None, False)


def test_the_real_reply_with_two_code_blocks_ran_nothing(formats):
    episode = read(formats / "mini_v1_astropy-13033.traj.json").trajectories[0].episode
    assert [action.turn for action in episode.actions if action.kind != "shell"] == [27]
    assert (episode.prompt_tokens, episode.output_tokens) == (418_020, 10_361)


def test_real_swe_agent_edits_go_to_the_open_file(formats):
    episode = read(formats / "sweagent_v1_marshmallow-1867.traj").trajectories[0].episode
    assert [action.paths for action in episode.actions if action.kind == "edit"] == [
        ("reproduce.py",),
        ("/testbed/reproduce.py",),
        ("/testbed/src/marshmallow/fields.py",),
    ]


def test_the_real_report_names_its_failed_tests(formats):
    [verdict] = read(formats / REPORT).verdicts
    assert (verdict.external_id, verdict.success) == (None, False)
    assert [test.partition("::")[2] for test in verdict.failed_tests] == [
        "test_required_columns",
        "test_empty_initialization_invalid",
    ]


def test_no_real_file_of_tasks_is_taken_for_rollouts(formats):
    assert {path.name for path in formats.glob("*.*") if read(path)} == {*RUNS, REPORT}
