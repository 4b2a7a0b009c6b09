"""The formats that hold what a model said. tests/consumers opens them with their trainers."""

import json
import random
from contextlib import closing
from dataclasses import replace

import pytest
from exported import THOUGHT, ids_of, read, sample_models
from helpers import context_of, copy_of, rows

from taskmill.api import Refused
from taskmill.datasets.exports.chats import Chat
from taskmill.datasets.exports.rollouts import segments
from taskmill.datasets.exports.spool import Spool
from taskmill.rollouts.readers import atif
from taskmill.rollouts.readers.fields import Source
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.records import Call, Rollout, Usage, Verdict, Verifier
from taskmill.warehouse.store import Store


@pytest.fixture(scope="module")
def modelled(once, adders):
    return once("modelled", lambda root: sample_models(adders, root))


@pytest.fixture
def load(tmp_path):
    from datasets import load_dataset

    def opened(path, name=None, **options):
        cache = str(tmp_path / "cache")
        return list(load_dataset(str(path), name, split="train", cache_dir=cache, **options))

    return opened


def test_trl_gets_prompts_demonstrations_and_pairs(modelled, tmp_path, load):
    made = modelled.export("trl", tmp_path / "out", base="new", efforts=["low", "medium"])
    assert made.rows == {"grpo": 10, "grpo_agent": 0, "sft": 6, "preferences": 3}
    success = dict(rows(modelled, "select rollout_id, success from graded_rollouts"))
    sft, pairs = load(made.folder, "sft"), load(made.folder, "preferences")
    assert {row["rollout_id"] for row in sft} == {name for name in success if success[name]}
    agent = next(row for row in sft if row["checkpoint"] == "agent")
    assert "edit" in [tool["function"]["name"] for tool in agent["tools"]]
    assert agent["messages"][2]["tool_calls"][0]["function"]["arguments"]["path"] == "solution.py"
    assert agent["messages"][4]["reasoning_content"] == THOUGHT
    assert agent["messages"][0].keys() == {"role", "content"}
    for pair in pairs:
        assert (success[pair["chosen_id"]], success[pair["rejected_id"]]) == (True, False)
        assert pair["prompt"][-1]["role"] == "user"
        assert pair["chosen"][0]["role"] == pair["rejected"][0]["role"] == "assistant"
    # The prompt is the very one that sampling sends.
    shown = next(row for row in sft if row["checkpoint"] == "new")
    (row,) = (
        row
        for row in load(made.folder, "grpo")
        if (row["task_id"], row["effort"]) == (shown["task_id"], "medium")
    )
    assert row["prompt"] == shown["messages"][:1]
    assert (row["mode"], row["tokens"], row["lambda"]) == ("one-reply", 32_000, 10)


def test_token_rows_are_what_was_sampled_and_a_broken_group_is_judged_again(modelled, tmp_path):
    workspace = copy_of(modelled, tmp_path / "workspace")
    store = context_of(workspace).store
    ((name,),) = rows(workspace, "select min(rollout_id) from rollouts where checkpoint = 'old'")
    (rollout,), (verdict,) = (
        store.read(Rollout, rollout_id=name),
        store.read(Verdict, rollout_id=name),
    )
    (usage,) = store.read(Call, episode_id=rollout.episode_id)
    # Two more in that group: one whose server gave no ids, and one with no calls at all.
    more = [replace(usage, episode_id="no-ids", token_ids=None)]
    for name in ("no-ids", "no-calls"):
        more += [replace(rollout, rollout_id=name, episode_id=name, cost_usd=0.01)]
        more += [replace(verdict, rollout_id=name)]
    store.append(more)

    made = workspace.export("rollouts", tmp_path / "out")
    assert made.left_out["the rollouts"]["it has no token ids, or none for one of its calls"] == 2
    found = read(made.folder, "rollouts")
    stored = "select rollout_id, flatten(list(token_ids order by turn)) from calls group by all"
    view = dict(rows(workspace, "select rollout_id, advantage from advantages"))
    for name, sampled in rows(workspace, stored):
        own = [row for row in found if row["rollout_id"] == name]
        tokens = [
            (token, logprob)
            for row in own
            for token, mask, logprob in zip(
                row["token_ids"], row["loss_mask"], row["logprobs"], strict=True
            )
            if mask
        ]
        if own:
            assert tokens == [(token, -token / 1000) for token in sampled]
            is_whole = own[0]["checkpoint"] != "old"
            assert (own[0]["advantage"] == pytest.approx(view[name])) == is_whole
    assert len({row["rollout_id"] for row in found}) == 9
    for group in {row["group_id"] for row in found}:
        own = [row for row in found if row["group_id"] == group]
        assert sum(r["advantage"] * sum(r["loss_mask"]) for r in own) == pytest.approx(0, abs=1e-9)
    # The agent's third prompt has lost the thought of its second reply.
    first, second = [row for row in found if row["checkpoint"] == "agent"][:2]
    assert (first["segment"], second["segment"], second["segments"]) == (0, 1, 2)
    assert sum(first["loss_mask"]) == len(f"An edit.{THOUGHT}Now a look.")
    transcript = f"select messages from transcripts where rollout_id = '{second['rollout_id']}'"
    assert second["token_ids"] == ids_of(json.loads(rows(workspace, transcript)[0][0]))


def test_a_segment_has_logprobs_for_all_of_its_tokens_or_for_none():
    calls = [
        Usage(turn=1, prompt_token_ids=(1,), token_ids=(2,), logprobs=(-1.0,)),
        Usage(turn=2, prompt_token_ids=(1, 2, 3), token_ids=(4, 5), logprobs=(-1.0,)),
        Usage(turn=3, prompt_token_ids=(1, 2), token_ids=(6,), logprobs=(-2.0,)),
    ]
    assert [(s.token_ids, s.loss_mask, s.logprobs) for s in segments(calls)] == [
        ([1, 2, 3, 4, 5], [0, 1, 0, 1, 1], None),
        ([1, 2, 6], [0, 0, 1], [0, 0, -2]),
    ]


def test_staleness_is_counted_from_the_newest_step_of_the_run(modelled, tmp_path):
    made = modelled.export("rollouts", tmp_path / "out", max_staleness=9, keep_failed_groups=True)
    found = read(made.folder, "rollouts")
    assert [(row["checkpoint"], row["staleness"]) for row in found] == [("new", 0)] * 6
    assert made.left_out["the rollouts"] == {
        "it is too stale": 3,
        "its checkpoint has no run and step to tell its staleness": 3,
    }


def test_a_draft_model_gets_the_newest_replies_with_the_failures(modelled, tmp_path, load):
    made = modelled.export("specforge", tmp_path / "out")
    file = made.folder / "conversations.jsonl"
    found = [json.loads(line) for line in file.read_text().splitlines()]
    newest = rows(modelled, "select rollout_id from rollouts where checkpoint = 'new'")
    assert sorted(row["id"] for row in found) == sorted(name for (name,) in newest)
    # A reply with a call, after the part of the file from which its loader takes the type.
    late = {**found[1], "conversations": [{"role": "assistant", "content": "", "tool_calls": "[]"}]}
    chunk = file.stat().st_size
    file.write_text(file.read_text() * 3 + json.dumps(late) + "\n")
    loaded = load("json", data_files=str(file), chunksize=chunk)
    assert loaded[-1]["conversations"] == late["conversations"]


def test_a_trajectory_reads_back_as_the_episode_that_it_was(modelled, tmp_path):
    made = modelled.export("atif", tmp_path / "out", checkpoints=["agent"])
    stored = "select rollout_id, task_id, patch, turns, trainable_tokens from rollouts"
    assert made.rows == {"trajectories": 3}
    for name, *facts in rows(modelled, f"{stored} where checkpoint = 'agent'"):
        path = made.folder / f"trajectories/{name}.json"
        (found,) = atif.read_atif(json.loads(path.read_text()), Source(path, {}))
        episode = found.episode
        assert [found.external_id, episode.patch.decode(), episode.turns] == facts[:3]
        assert sum(len(call.token_ids) for call in episode.calls) == facts[3]
        assert [action.tool for action in episode.actions] == ["edit", "read", "finish"]
        assert "def add" in episode.actions[1].observation


def test_the_built_in_policy_is_model_text_only_on_request(sampled, tmp_path, load):
    changing = {"replaced": 1, "conditional": 0, "patch_only": 0, "sizes": [0, 0, 0, 1]}
    changing["placements"] = {"system": 0, "agents_file": 0}
    workspace = copy_of(sampled, tmp_path / "workspace", overlays=changing)
    workspace.overlay(to=len(rows(workspace, "from overlays")) + 2)
    with pytest.raises(Refused, match=r"90 of the rollouts: .* not a language model"):
        workspace.export("atif", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["workspace"]
    made = workspace.export("trl", tmp_path / "out", include_search=True)
    for row in (sft := load(made.folder, "sft")):
        assert (row["is_language_model"], row["messages"][-1]["role"]) == (False, "assistant")
    assert len(sft) == len(rows(workspace, "from graded_rollouts where success"))
    later = {
        name
        for (name,) in rows(workspace, "select overlay_id from overlays where later_message <> ''")
    }
    assert list(made.left_out["grpo_agent"].values()) == [3 * len(later)]
    assert not later & {row["overlay_id"] for row in load(made.folder, "grpo_agent")}


def chat_with(arguments):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Go \ud800"}]},
        {"role": "assistant", "tool_calls": [{"function": {"name": "t", "arguments": arguments}}]},
        {"role": "tool", "name": "t", "content": "Done."},
    ]
    return Chat.parse(json.dumps(messages), None)


@pytest.mark.parametrize("arguments", [{"a": "\ud800"}, '{"a": "\\uD800"}'])
def test_any_trainers_messages_get_one_shape(arguments):
    chat = chat_with(arguments)
    asked, reply = chat.for_template()
    assert (asked["content"], reply["content"]) == ("Go ?", "")
    assert reply["tool_calls"][0]["function"]["arguments"] == {"a": "?"}
    assert chat.messages[2]["tool_call_id"] == reply["tool_calls"][0]["id"]


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", '{"a": NaN}', f'{{"a": {2**64}}}'])
def test_arguments_that_a_loader_would_refuse_are_not_passed_on(arguments):
    assert chat_with(arguments).for_template() is None


def test_the_spool_grows_with_its_rows_and_not_with_their_neighbours(tmp_path):
    store, chance = Store(Layout(tmp_path / "workspace")), random.Random(0)
    own = {"verifier_version": 1, "parent_version": None, "reason": "", "statement": ""}
    stored = [
        Verifier(
            task_id=str(n), **own, case_ids=tuple(chance.randbytes(8).hex() for _ in range(99))
        )
        for n in range(300)
    ]
    store.append(stored)
    wanted = {verifier.task_id for verifier in stored}
    with closing(Spool(store.layout, tmp_path / "spool", lambda _: wanted)) as spool:
        assert spool.records(Verifier, ["299", "0", "absent"]) == [stored[299], stored[0]]
    assert (tmp_path / "spool").stat().st_size < 300 * 99 * 16 * 3
