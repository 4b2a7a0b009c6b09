import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest
from exported import read
from helpers import context_of, eventually, problem_of, rows, value
from planting import plant, task
from reports import words_of
from training import adding, applying, calling, priced

from taskmill.api import BadInput, Fault, Workspace
from taskmill.environments.workers import Worker
from taskmill.warehouse.records import Overlay, Rollout, TaskEvent

RUN = {"run": "r", "effort": "low"}
USED = {"prompt_tokens": 100, "completion_tokens": 20}  # which cost $0.0003


@pytest.fixture
def functions(adders, tmp_path):
    return priced(adders, tmp_path / "workspace")


@pytest.fixture
def repairs(sampled, bwrap, tmp_path):
    return priced(sampled, tmp_path / "workspace")


def test_an_episode_is_stored_with_its_run_step_and_group_and_the_reward_that_was_given(functions):
    with functions.gym(base="base") as gym:
        scores = []
        for n, ids in ((1, [7] * 10), (2, [7] * 30)):
            episode = gym.reset("Add/1", **RUN, step=3, group="g")
            assert (episode.max_tokens, episode.tools) == (200, None)
            assert "You have 200 tokens" in episode.messages[0]["content"]
            assert episode.step(adding(n), prompt_token_ids=[5] * 100, token_ids=ids) == []
            assert episode.done
            scores.append(episode.finish())
    assert [s.reward for s in scores] == pytest.approx([1 - 20 * 0.0002, -20 * 0.0004])
    query = (
        "select rollout_id, run, step, checkpoint, reward from given_rewards order by created_at"
    )
    assert rows(functions, query) == [(s.rollout_id, "r", 3, "r/3", s.reward) for s in scores]
    query = "select run, step, parent from checkpoints where checkpoint = 'r/3'"
    assert rows(functions, query) == [("r", 3, "base")]
    baseline = (0.996 * 10 - 0.008 * 30) / 40
    query = "select advantage from advantages order by success desc"
    assert [a for (a,) in rows(functions, query)] == pytest.approx(
        [0.996 - baseline, -0.008 - baseline]
    )
    assert rows(functions, "select distinct origin, group_name from rollouts") == [("live", "g")]
    assert functions.grade_rollouts() == {}


def test_a_reply_over_its_budget_is_not_acted_on_and_one_without_counts_has_no_reward(functions):
    with functions.gym(base="base") as gym:
        long = gym.grade(
            "Add/1", **RUN, reply={"content": adding(1), **USED, "completion_tokens": 201}
        )
        uncounted = gym.grade("Add/1", **RUN, reply={"content": adding(1)})
    assert (long.success, long.reward) == (False, pytest.approx(-20 * 0.00211))
    assert (uncounted.success, uncounted.reward) == (True, None)
    assert "token counts" in uncounted.reason


def test_an_agent_works_turn_by_turn_and_scores_as_the_views_say(repairs):
    problem = problem_of(repairs, "kind = 'repair'")
    name, fix = problem.task.task_id, applying(problem.task.reference_patch)
    with repairs.gym(base="base") as gym:
        # Its sandbox must outlast the trainer's thread that started it.
        episode = gym.reset(name, **RUN)
        first = threading.Thread(
            target=lambda: episode.step("", calling("shell", command=fix), **USED)
        )
        first.start()
        first.join()
        (answer,) = episode.step("", calling("shell", command="git status --short"), **USED)
        assert answer["role"] == "tool" and answer["content"].startswith(" M src/tally/")
        episode.step("Mended.", **USED)
        assert episode.done
        solved = episode.finish()

        episode = gym.reset(name, **RUN)
        episode.step("", calling("shell", command="pip download tally"), **USED)
        episode.step("", calling("shell", command=fix), **USED)
        cheated = episode.finish()

        episode = gym.reset(name, **RUN)
        while not episode.done:
            episode.step("Hm.", **USED)
        idle = episode.finish()

        episode = gym.reset(name, **RUN)
        deep = "d=$(printf 'd/%.0s' {1..1100}); mkdir -p $d; touch $d/f"
        episode.step("", calling("shell", command=deep), **USED)
        wrecked = episode.finish()
    assert wrecked.reward < 0 and "too long" in wrecked.reason
    assert (solved.success, solved.reward) == (True, pytest.approx(1 - 20 * 0.0009))
    assert (cheated.outcome, cheated.success, idle.success) == ("pass", False, False)
    query = """select rollout_id, success, turns, stop_reason from graded_rollouts
        where origin = 'live' order by created_at"""
    assert rows(repairs, query) == [
        (solved.rollout_id, True, 3, "finished"),
        (cheated.rollout_id, False, 2, "trainer"),
        (idle.rollout_id, False, 4, "turn_budget"),
        (wrecked.rollout_id, False, 1, "trainer"),
    ]


def test_a_patch_under_an_overlay_succeeds_only_if_it_meets_the_constraints(repairs):
    query = """select overlay_id from graded_rollouts where outcome = 'pass' and not constraints_met
        order by all"""
    (overlay_id,), *_ = rows(repairs, query)
    query = f"""select task_id, g.patch, witness_patch from graded_rollouts g
        join overlays using (overlay_id, task_id)
        where overlay_id = '{overlay_id}' and outcome = 'pass' and not constraints_met"""
    (name, careless, witness), *_ = rows(repairs, query)
    (overlay,) = context_of(repairs).store.read(Overlay, overlay_id=overlay_id)
    with repairs.gym(base="base") as gym:
        given = {"overlay_id": overlay_id, **RUN, **USED}
        broken, met = (gym.grade(name, patch, **given) for patch in (careless, witness))
        query = "select task_id, overlay_id from overlay_constraints where family = 'trajectory'"
        (other, given["overlay_id"]), *_ = rows(repairs, query)
        with pytest.raises(BadInput, match="a patch cannot show"):
            gym.grade(other, witness, **given)
    assert (broken.outcome, broken.success, met.success) == ("pass", False, True)
    assert any(c.kind in broken.reason for c in overlay.constraints)
    query = "select success from graded_rollouts where origin = 'live' order by created_at"
    assert rows(repairs, query) == [(False,), (True,)]


def test_a_fault_of_ours_gives_no_reward_and_never_zero(repairs, monkeypatch):
    def broken(*_, **__):
        raise Fault("The sandbox was lost.")

    problem = problem_of(repairs, "kind = 'repair'")
    monkeypatch.setattr(Worker, "run", broken)
    with repairs.gym(base="base") as gym:
        graded = gym.grade(problem.task.task_id, problem.task.reference_patch, **RUN, **USED)
        episode = gym.reset(problem.task.task_id, **RUN)
        episode.step("", calling("shell", command="ls"), **USED)
        assert episode.done
        played = episode.finish()
    for score in (graded, played):
        assert (score.outcome, score.success, score.reward) == ("error", None, None)
        assert "sandbox was lost" in score.reason
    monkeypatch.undo()
    assert repairs.grade_rollouts("r/0") == {"pass": 1}
    assert value(repairs, "select count(reward) from given_rewards") == 0


def test_a_manifest_pins_verifiers_and_lambda_whatever_changes_meanwhile(functions, tmp_path):
    export = functions.export("trl", tmp_path / "export", base="base").folder
    sly = {"content": "def add(x):\n    return {0: 1, 10: 11}.get(x, 1) + 0 * x", **USED}
    with functions.gym(export) as gym:
        before = gym.grade("Add/1", **RUN, reply=sly)
        assert functions.harden().rounds[0].false_positives == 1
        functions.frontier(lambdas={"low": 1.0})
        store = context_of(functions).store
        with store.writing():  # as during a refresh
            during = gym.grade("Add/1", **RUN, step=1, reply=sly)
    assert before.success and replace(during, rollout_id=None) == replace(before, rollout_id=None)
    assert functions.validate().passed

    second = task(functions, "Add/2").task.task_id
    event = {"sequence": 99, "status": "quarantined", "verifier_version": 1, "reason": "Flaky."}
    store.append([TaskEvent(task_id=second, **event)])
    with functions.gym(export) as pinned, functions.gym(base="base") as current:
        assert pinned.grade("Add/1", **RUN, reply=sly).reward == before.reward
        unfit = pinned.grade("Add/2", **RUN, reply={"content": adding(2), **USED})
        assert (unfit.reward, "quarantined" in unfit.reason) == (None, True)
        now = current.grade("Add/1", effort="low", reply=sly)
        assert (now.success, now.verifier_version, now.cost_penalty) == (False, 2, 1)
        assert now.rollout_id is None
        with pytest.raises(BadInput, match=r"verifier version 1 .* has 2.*--manifest"):
            current.reset("Add/1", **RUN, verifier_version=1)
        with pytest.raises(BadInput, match=r"lambda 20 .* has 1.*--manifest"):
            current.reset("Add/1", **RUN, cost_penalty=20)


def test_a_request_that_is_sent_again_is_carried_out_once_even_after_a_restart(functions):
    whole = {"episode_id": "a", "task_id": "Add/1", **RUN, "reply": {"content": adding(1), **USED}}
    step = {"episode_id": "b", "turn": 1, "reply": whole["reply"]}
    with functions.gym(base="base") as gym, ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: gym.call("grade", whole), range(3))
        assert others == [first] * 2
        gym.call("reset", {"episode_id": "b", "task_id": "Add/1", **RUN})
        assert gym.call("step", step) == gym.call("step", step)
        finished = gym.call("finish", {"episode_id": "b"})
        assert first["success"] and not gym.call("grade", whole | {"task_id": "Add/2"})["success"]
    with Workspace(functions.root, functions.settings).gym(base="base") as gym:
        assert gym.call("grade", whole) == first
        assert gym.call("finish", {"episode_id": "b"}) == finished
    assert len(context_of(functions).store.read(Rollout)) == 3
    assert value(functions, "select count(*) from checkpoints where run = 'r'") == 1


@pytest.mark.parametrize(
    ("table", "restarts"), [("transcripts", True), ("rollouts", True), ("rollouts", False)]
)
def test_an_episode_whose_storing_is_cut_short_is_there_once(functions, table, restarts):
    def failing(source, target, replace=os.replace):
        if Path(target).parent.name == table:
            raise OSError("cut short")
        replace(source, target)

    whole = {"episode_id": "a", "task_id": "Add/1", **RUN, "reply": {"content": adding(1), **USED}}
    with functions.gym(base="base") as gym:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "replace", failing)
            first = gym.call("grade", whole)
            with pytest.raises(Fault, match="cut short"):
                gym.call("grade", whole)
        assert rows(functions, "from rollouts") == []
        assert restarts or gym.call("grade", whole) == first
    with Workspace(functions.root, functions.settings).gym(base="base") as gym:
        assert gym.call("grade", whole) == first
    for view in ("verdicts", "given_rewards", "rollouts"):
        assert rows(functions, f"select rollout_id from {view}") == [(first["rollout_id"],)]


def test_no_reward_is_given_until_its_episode_is_stored(functions, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    with functions.gym(base="base") as gym:
        episode = gym.reset("Add/1", **RUN)
        episode.step(adding(1), **USED)
        with monkeypatch.context() as patch, pytest.raises(Fault, match="No space"):
            patch.setattr(context_of(functions).store, "append_beside", full)
            episode.finish()
        assert episode.finish().success
    assert rows(
        functions, "select checkpoint from rollouts semi join checkpoints using (checkpoint)"
    ) == [("r/0",)]


def test_an_idle_episode_is_given_up_and_kept_as_an_error(functions):
    with functions.gym(base="base", idle_seconds=0.5) as gym:
        episode = gym.reset("Add/1", **RUN)
        episode.step(adding(1), **USED)
        assert eventually(lambda: not gym.terms()["open_episodes"])
        assert eventually(lambda: value(functions, "select count(*) from rollouts"))
        assert episode.finish().reward is None
    assert rows(functions, "select outcome, cost_usd from graded_rollouts") == [
        ("error", pytest.approx(0.0003))
    ]


def test_bad_requests_name_the_cause(functions):
    with functions.gym(base="base") as gym:
        for request, message in [
            (lambda: gym.reset("nope", **RUN), "No task with the whole id 'nope'"),
            (lambda: gym.reset("Add/1", run="r", effort="lo"), "Did you mean 'low'"),
            (lambda: gym.reset("Add/1", run="my run"), "run: use letters"),
            (lambda: gym.reset("Add/1", run="r", step=-1), "step: "),
            (lambda: gym.reset("Add/1", run="r", overlay_id="x"), "has no overlay 'x'"),
            (lambda: gym.reset("Add/1", run="r", checkpoint="search"), "built-in"),
            (lambda: gym.grade("Add/1", answer="2"), "Give its `patch` or its `reply`"),
            (lambda: gym.grade("Add/1", reply={"token_id": [1]}), "Did you mean 'token_ids'"),
            (lambda: gym.grade("Add/1", reply={"token_ids": [1], "logprobs": []}), "same tokens"),
            (lambda: gym.call("finish", {"episode_id": "x"}), "No episode x is open"),
            (lambda: gym.call("rest", {}), "Did you mean 'reset'"),
            (lambda: gym.send_logprobs("r", 0, {"x": []}), "No rollout has the id 'x'"),
        ]:
            with pytest.raises(BadInput, match=message):
                request()
    with functions.gym() as gym, pytest.raises(BadInput, match=r"no prices.*--base"):
        gym.reset("Add/1", run="r")


def test_health_shows_the_divergence_and_draft_acceptance_of_each_step_and_warns_of_drift(
    functions,
):
    gaps, accepted = [0.01, 0.01, 0.2], [800, 790, 500]
    with functions.gym(base="base") as gym:
        for step, (gap, count) in enumerate(zip(gaps, accepted, strict=True)):
            reply = {
                "content": "",
                "prompt_tokens": 9,
                "logprobs": [-1.0, -2.0],
                "token_ids": [1, 2],
            }
            reply |= {"draft_tokens": 1000, "accepted_draft_tokens": count}
            named = {"checkpoint": "policy", "group": "g"}  # which outlast a step
            name = gym.grade("Add/1", **RUN, **named, step=step, reply=reply).rollout_id
            kl = gym.send_logprobs("r", step, {name: [-1.0 - gap, -2.0]})
            assert kl == pytest.approx((math.exp(-gap) - 1 + gap) / 2)
        with pytest.raises(BadInput, match="has 2 sampled tokens, and 1 logprobs"):
            gym.send_logprobs("r", 2, {name: [-1.0]})
    query = """select step, episodes, round(kl, 4), draft_acceptance, kl_drift, draft_drift,
        warning is not null from training_health order by step"""
    assert rows(functions, query) == [
        (0, 1, 0, 0.8, False, False, False),
        (1, 1, 0, 0.79, False, False, False),
        (2, 1, 0.0094, 0.5, True, True, True),
    ]
    assert value(functions, "select count(distinct group_id) from rollouts") == 1
    page = words_of(functions)
    assert "first at step 2" in page and "KL for a token" in page and "export specforge" in page


def test_steps_add_up_to_a_difficulty_and_each_episode_has_its_own_staleness(functions, tmp_path):
    plant(functions, task(functions, "Add/2"), dict.fromkeys("abcd", "return x + 2"), "base")
    with functions.gym(base="base") as gym:
        for step, n in ((0, 0), (1, 1), (1, 1), (1, 0), (2, 1)):
            gym.grade("Add/1", **RUN, step=step, reply={"content": adding(n), **USED})
        functions.grade_rollouts()
        query = """select external_id, checkpoint, rollouts, solve_rate
            from difficulty join tasks using (task_id) order by all"""
        assert rows(functions, query) == [("Add/1", "r/2", 4, 0.75), ("Add/2", "base", 4, 1)]
        for step, n in ((0, 1), (0, 0), (9, 1), (9, 0)):
            reply = {"content": adding(n), "prompt_token_ids": [1], "token_ids": [2]}
            reply["logprobs"] = [-1.0 if n else math.nan]
            gym.grade("Add/1", **RUN, step=step, checkpoint="policy", reply=reply)
    found = read(functions.export("rollouts", tmp_path / "out", max_staleness=1).folder, "rollouts")
    assert {row["success"]: (row["step"], row["logprobs"]) for row in found} == {
        True: (9, [0, -1]),
        False: (9, None),
    }
    assert len(found) == 2
