import json

import pytest
import trajectories as made
from reading import read_rollouts, write
from trajectories import INSTANCE, PATCH, RUNS, SECRET


@pytest.mark.parametrize(
    "rows",
    [
        [{"instance_id": INSTANCE, "patch": PATCH, "FAIL_TO_PASS": ["a"]}],
        [{"instance_id": INSTANCE, "model_patch": PATCH, "FAIL_TO_PASS": ["a"]}, '{"model_patch"'],
        [made.prediction() | {"strategy": "func_pm_flip"}],
        [{"task_id": "H/0", "prompt": "def", "entry_point": "f", "canonical_solution": "pass"}],
        [{"model_name_or_path": "m", "task": "train", "steps": 100, "eval": {"sets": ["a"]}}],
        [[{"role": "system", "content": "A template."}]],
        [{"action": "build", "args": []}],
        ["not JSON"],
        [],
    ],
)
def test_tasks_and_settings_are_not_rollouts(read, rows):
    assert read(*rows) is None


@pytest.mark.parametrize("name", RUNS)
def test_a_file_that_is_cut_short_gives_no_rollout(read, name):
    text = json.dumps(RUNS[name], indent=1)
    for cut in (len(text) // 2, text.rindex("},") + 1, len(text) - 1):
        found = read(text[:cut])
        assert (found.trajectories, len(found.bad_rows)) == ([], 1)


def test_an_empty_trajectory_file_is_a_bad_row(read):
    assert "empty" in read(name="a.traj").bad_rows[0].reason


def test_half_a_character_in_an_output_does_not_stop_a_run_being_stored(one):
    row = made.atif(("bash", {"command": "echo é\ud83d"}))
    assert one(row).episode.actions[0].action == "echo é?"


def replaced(value, other):
    """Copies of it, each with `other` in one place."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: new} for new in (other, *replaced(item, other)))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from (
                [*value[:at], new, *value[at + 1 :]] for new in (other, *replaced(item, other))
            )


@pytest.mark.parametrize("name", RUNS)
def test_no_value_in_any_field_raises_or_lets_a_key_out(tmp_path, name):
    path = write(tmp_path / "a.traj", "")
    for other in (None, -1.5, "x", [[]], {"a": 1}):
        for row in replaced(RUNS[name], other):
            rows = [("line 1", item) for item in (row if isinstance(row, list) else [row])]
            found = read_rollouts(path, rows, {})
            assert (len(found.trajectories) == 1) != bool(found.bad_rows)
            assert SECRET not in repr(found)
