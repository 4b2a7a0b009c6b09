import pytest
import trajectories as made
from reading import roles, steps
from trajectories import INSTANCE, PATCH, PROMPT, RUNS, SECRET, SUBMIT

DIFF = PATCH.encode()


def test_a_mini_reply_with_several_blocks_ran_nothing(one):
    run = one(RUNS["mini-1"])
    first, second, third = steps(run)
    assert first == (1, "shell", "pytest -q", "1 failed\n", 1)
    assert second[:2] == (2, "message")
    assert third[:4] == (3, "shell", f"{SUBMIT} && git diff", PATCH)
    assert (run.format, run.external_id, run.prompt) == ("mini-swe-agent", INSTANCE, PROMPT)
    episode = run.episode
    assert (episode.patch, episode.turns, episode.cost_usd) == (DIFF, 3, 0.25)
    assert (episode.prompt_tokens, episode.output_tokens) == (300, 30)
    assert episode.final_message == episode.actions[0].thought == "Next."
    assert roles(run) == "system user assistant user assistant user assistant"


def test_a_malformed_reply_that_mini_2_dropped_is_still_a_turn(one):
    run = one(RUNS["mini-2"])
    assert steps(run)[:3] == [
        (1, "shell", "ls", "t.py", 0),
        (1, "shell", "false", "", 1),
        (2, "message", "Hmm.", "Call a tool.", None),
    ]
    assert [(call.turn, call.cost_usd) for call in run.episode.calls] == [
        (1, 0.1),
        (2, 0.05),
        (3, 0.1),
    ]
    assert roles(run) == "user assistant tool tool user assistant"
    assert run.episode.messages[2] == {"role": "tool", "tool_call_id": "a", "content": "[t.py]"}


def test_mini_with_the_responses_api_reads_as_a_chat(one):
    output = [
        {"type": "message", "content": [{"type": "output_text", "text": "Look."}]},
        {"type": "function_call", "call_id": "a", "name": "bash", "arguments": '{"command": "ls"}'},
    ]
    messages = [
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": PROMPT}]},
        {"object": "response", "output": output, "usage": {"input_tokens": 7, "output_tokens": 3}},
        {
            "type": "function_call_output",
            "call_id": "a",
            "output": "t.py",
            "extra": {"returncode": 0},
        },
    ]
    run = one(made.mini(messages, "LimitsExceeded", "", cost=0.0))
    assert steps(run) == [(1, "shell", "ls", "t.py", 0)]
    assert (roles(run), run.prompt) == ("user assistant tool", PROMPT)
    assert (run.episode.prompt_tokens, run.episode.cost_usd) == (7, None)


def test_mini_2_says_which_text_it_ran(one):
    reply = {
        "role": "assistant",
        "content": "<go>ls</go>",
        "extra": {"actions": [{"command": "ls"}]},
    }
    seen = {"role": "user", "content": "slow", "extra": {"returncode": -1, "raw_output": "slow"}}
    assert steps(one(made.mini([reply, seen]))) == [(1, "shell", "ls", "slow", None)]


@pytest.mark.parametrize(
    ("messages", "patch"),
    [
        (made.mini_v1_messages(), DIFF),
        (made.mini_v2_messages(), DIFF),
        (made.mini_v1_messages(submission=""), None),
    ],
)
def test_a_bare_list_of_messages_has_a_patch_only_if_it_ends_with_one(one, messages, patch):
    run = one(messages, name=f"{INSTANCE}.traj.json")
    assert (run.external_id, run.episode.turns) == (INSTANCE, 3)
    assert (run.episode.patch, run.episode.error) == (patch, None)


@pytest.mark.parametrize(
    ("status", "submission", "instance", "patch", "truncated", "is_fault"),
    [
        ("Submitted", "", INSTANCE, b"", False, False),
        ("Submitted", "All done.", INSTANCE, b"All done.", False, False),
        ("Submitted", "", None, None, False, False),
        ("Submitted", "All done.", None, None, False, False),
        ("Submitted", PATCH, None, DIFF, False, False),
        ("RepeatedFormatError", "", INSTANCE, b"", False, False),
        ("LimitsExceeded", "", INSTANCE, b"", True, False),
        ("LimitsExceeded", "", None, None, True, False),
        ("ContextWindowExceededError", "too long", INSTANCE, b"", True, False),
        ("BadRequestError", "The maximum context length is 8", INSTANCE, b"", True, False),
        ("RateLimitError", f"Limit exceeded for {SECRET}", INSTANCE, None, False, True),
        ("KeyboardInterrupt", None, INSTANCE, None, False, True),
        ("", "", INSTANCE, None, False, True),
    ],
)
def test_how_mini_ended_decides_whether_it_is_graded(
    one, status, submission, instance, patch, truncated, is_fault
):
    episode = one(made.mini(made.mini_v2_messages(), status, submission, instance)).episode
    assert (episode.patch, episode.truncated, bool(episode.error)) == (patch, truncated, is_fault)
    assert episode.stop_reason == (status or None)
    assert SECRET not in repr(episode)


@pytest.mark.parametrize(("how", "patch"), [(f"`{SUBMIT}`.", None), (f"{SUBMIT} && git diff", b"")])
def test_a_run_that_was_never_asked_for_a_diff_does_not_fail_for_lack_of_one(one, how, patch):
    messages = made.mini_v1_messages(f"{PROMPT} End with {how}", "")
    assert one(made.mini(messages, submission="")).episode.patch == patch
