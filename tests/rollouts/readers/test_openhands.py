import pytest
import trajectories as made
from reading import read_file, roles, steps, write
from trajectories import INSTANCE, PATCH, RUNS

DIFF = PATCH.encode()


@pytest.mark.parametrize("name", ["legacy", "sdk"])
def test_openhands_calls_from_one_response_are_one_turn(one, name):
    run = one(RUNS[name])
    assert steps(run) == [
        (1, "shell", "pytest", "1 failed", 1),
        (1, "edit", "a = 2", "edited", None),
        (2, "finish", "Fixed.", "", None),
    ]
    episode = run.episode
    assert [action.thought for action in episode.actions] == ["Both.", "", ""]
    assert [call.turn for call in episode.calls] == ([1] if name == "legacy" else [1, 2])
    assert episode.prompt_tokens == (None if name == "legacy" else 200)
    assert (episode.patch, episode.cost_usd, episode.final_message) == (DIFF, 0.3, "Fixed.")
    assert (run.external_id, roles(run)) == (INSTANCE, "user assistant tool tool assistant")


def test_responses_that_share_an_id_are_still_turns_of_their_own(one):
    events = made.legacy_events()
    assert one(events[:6] + events[2:]).episode.turns == 3


@pytest.mark.parametrize(
    ("error", "patch", "truncated"),
    [
        (None, b"", False),
        ("AgentStuckInLoopError: Agent got stuck in a loop", b"", False),
        ("RuntimeError: Agent reached maximum iteration. Current: 9", b"", True),
        ("STATUS$ERROR_LLM_SERVICE_UNAVAILABLE", None, False),
    ],
)
def test_an_empty_openhands_patch_fails_unless_a_fault_caused_it(one, error, patch, truncated):
    episode = one(made.openhands(made.sdk_events(), "", error)).episode
    assert (episode.patch, episode.truncated) == (patch, truncated)
    assert bool(episode.error) == (patch is None)


def test_a_folder_of_events_is_one_run_and_may_lack_none(tmp_path):
    paths = [
        write(tmp_path / f"events/event-{number:05}-ab12.json", event)
        for number, event in enumerate(made.sdk_events())
    ]
    first, *others = map(read_file, paths)
    assert [(run.episode.turns, run.episode.patch) for run in first.trajectories] == [(2, None)]
    assert others == [None] * 5
    paths[2].unlink()
    assert "event 2 is missing" in read_file(paths[0]).bad_rows[0].reason


def test_an_exit_code_that_pandas_saved_is_still_one(one):
    events = made.sdk_events()
    events[4]["observation"]["exit_code"] = 2.0
    assert repr(one(events).episode.actions[0].exit_code) == "2"


def test_an_action_of_nobodys_is_refused_and_not_passed_over(read):
    events = made.legacy_events()
    events[2]["source"] = "Agent"
    assert "Did you mean 'agent'" in read(events).bad_rows[0].reason
