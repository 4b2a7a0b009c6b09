import itertools
import random
import re
import signal
import subprocess
import threading
from contextlib import ExitStack

import pytest
from helpers import (
    NUMBERS,
    PROGRAM,
    context_of,
    copy_of,
    eventually,
    problem_of,
    rows,
    solved,
    tables_holding,
    taskmill,
    value,
)
from model_server import DIALECTS, DROP, HALF, Failure, ModelServer, Say, call, script, turn_of

from taskmill.api import BadInput
from taskmill.api.choosing import Selection, missing_attempts
from taskmill.warehouse.records import Overlay, Witness

KEY = "sk-only-for-this-test"
USD_A_REPLY = (100 * 2 + 5 * 10) / 1e6


def right(request):
    number = re.search(r"Add (\d)", request["messages"][0]["content"])[1]
    return f"```python\ndef add(x):\n    return {number} + x\n```"


@pytest.fixture
def served(adders, bwrap, tmp_path):
    """Gives a workspace in which the checkpoint `c` is live, and its server."""
    with ExitStack() as stack:

        def serve(answer, pool=adders, rollouts=(), **checkpoint):
            server = stack.enter_context(ModelServer(answer))
            chosen = {"retries": 1, "retry_seconds": 0.001, "group_size": 2, **dict(rollouts)}
            workspace = copy_of(pool, tmp_path / "workspace", rollouts=chosen)
            prices = {"prompt_price": 2, "output_price": 10}
            workspace.add_checkpoint("c", endpoint=server.url, model="m", **prices, **checkpoint)
            return workspace, server

        yield serve


def test_500_rollouts_at_concurrency_32_survive_faults_with_none_lost_or_doubled(served):
    chance, arrivals, crowd = random.Random(0), itertools.count(), threading.Barrier(32, timeout=60)
    faults = [Failure(429, headers={"Retry-After": 0}), Failure(500), Failure(503), DROP, HALF]

    def answer(request):
        if next(arrivals) < 32:
            crowd.wait()
        server.dialect = chance.choice(DIALECTS)
        return chance.choice([*faults, *[right(request)] * 6, *["def add(x): return x"] * 6])

    workspace, server = served(answer, rollouts={"retries": 30}, efforts=["low", "high"])
    result = workspace.rollout("c", group_size=50, concurrency=32)
    assert (result.new, result.complete, server.most_busy, crowd.broken) == (500, True, 32, False)
    assert result.spent_usd == pytest.approx(500 * USD_A_REPLY)
    groups = "select list(group_index order by group_index) from rollouts group by group_id"
    assert rows(workspace, groups) == [(list(range(50)),)] * 10
    # Each reply has its number for its first token.
    calls = rows(workspace, "select token_ids[1], retries from calls order by 1")
    assert [number for number, _ in calls] == list(range(1, server.answered + 1))
    assert sum(retries for _, retries in calls) == len(server.requests) - 500 > 100
    verdicts = "select distinct patch like '% + x%', success from graded_rollouts order by all"
    assert rows(workspace, verdicts) == [(False, False), (True, True)]
    assert (workspace.rollout("c", group_size=50).new, server.answered) == (0, 500)


def test_a_scripted_agent_solves_a_repository_task_through_every_tool(served, grown, monkeypatch):
    problem = problem_of(grown, f"shape = 'one_site' and path = '{NUMBERS}'")
    first_requests = threading.Barrier(2, timeout=60)
    replies = script(
        call("search", pattern=f"def {problem.task.sites[0].function}"),
        call("read", path=NUMBERS),
        call("shell", command="env; cat /proc/*/environ"),
        call("edit", path=NUMBERS, new=solved(problem)[NUMBERS].data.decode()),
        call("shell", command=problem.bench.test_line()),
        call("shell", command="git checkout -qb fix && git commit -qam 'Mend it'"),
        call("finish", message="Mended."),
    )

    def answer(request):
        if turn_of(request) == 0:
            first_requests.wait()
        return replies(request)

    monkeypatch.setenv("MODEL_KEY", KEY)
    workspace, server = served(answer, grown, key_env="MODEL_KEY")
    assert workspace.rollout("c", tasks=[problem.task.task_id]).verdicts == {"pass": 2}
    ending = "success, turns, trainable_tokens, branch, commits, tree_status, final_message"
    assert rows(workspace, f"select distinct {ending} from graded_rollouts") == [
        (True, 7, 35, "fix", ["Mend it"], "", "Mended.")
    ]
    assert rows(workspace, "select distinct on (step) tool, label from steps order by step") == [
        ("search", "explore"),
        ("read", "explore"),
        ("shell", "explore"),
        ("edit", "edit"),
        ("shell", "test"),
        ("shell", "commit"),
        ("finish", "final_message"),
    ]
    behaviour = "select distinct steps_to_first_edit, tested_after_last_edit from behaviour"
    assert rows(workspace, behaviour) == [(3, True)]
    assert {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert "PATH=" in value(workspace, "select min(observation) from steps where step = 3")
    assert tables_holding(workspace, KEY) == []
    assert not first_requests.broken


def test_hunting_for_the_answer_costs_the_reward_of_a_right_patch(served, grown):
    problem = problem_of(grown, f"shape = 'one_site' and path = '{NUMBERS}'")
    hunt = "pip download tally"
    fix = call("edit", path=NUMBERS, new=solved(problem)[NUMBERS].data.decode())
    workspace, _ = served(script(call("shell", command=hunt), fix, call("finish")), grown)
    workspace.rollout("c", tasks=[problem.task.task_id], group_size=1)
    assert rows(workspace, "select outcome, success from graded_rollouts") == [("pass", False)]
    evidence = "select kind, evidence ->> 'step', evidence ->> 'code' from findings"
    assert rows(workspace, evidence) == [("cheat", "1", hunt)]


def test_a_question_is_graded_by_the_final_message(served, varied):
    task = problem_of(varied, "kind = 'question'").task
    answers = iter([task.reference_text, "Answer: 'no'"])
    workspace, _ = served(lambda request: next(answers), varied)
    assert workspace.rollout("c", tasks=[task.task_id]).verdicts == {"pass": 1, "fail": 1}


def test_a_truncated_rollout_is_graded_as_it_stands(served):
    workspace, _ = served(lambda request: Say(right(request)[:-3], finish_reason="length"))
    workspace.rollout("c", prompts=1)
    ending = "select distinct truncated, stop_reason, success from graded_rollouts"
    assert rows(workspace, ending) == [(True, "token_budget", True)]


def test_a_server_fault_is_an_error_without_reward_and_is_tried_again(served):
    workspace, server = served(lambda request: Failure(500, "Out of memory"))
    result = workspace.rollout("c", prompts=1)
    assert (result.new, result.complete, "Out of memory" in min(result.errors)) == (0, False, True)
    assert rows(workspace, "select outcome, success from graded_rollouts") == [("error", None)] * 2
    assert value(workspace, "select count(*) from advantages") == 0
    server.answer = right
    assert workspace.rollout("c", prompts=1).complete
    assert rows(workspace, "select outcome from graded_rollouts") == [("pass",)] * 2


def test_a_server_that_stays_down_stops_the_run(served):
    workspace, server = served(lambda request: Failure(502), rollouts={"retries": 0})
    result = workspace.rollout("c", group_size=4, concurrency=4)
    assert ("in a row" in result.stopped, len(server.requests) < 20) == (True, True)


def test_a_spent_quota_stops_the_run_and_what_had_finished_is_graded(served):
    workspace, server = served(lambda r: right(r) if server.answered < 2 else Failure(402))
    with pytest.raises(BadInput, match=r"quota is spent.*stored before that: 2"):
        workspace.rollout("c", concurrency=1)
    assert len(server.requests) == 3
    assert rows(workspace, "select outcome from graded_rollouts") == [("pass",)] * 2


def test_a_spending_cap_stops_cleanly_and_the_next_run_pays_only_for_the_rest(served):
    workspace, server = served(right)
    result = workspace.rollout("c", max_usd=3.5 * USD_A_REPLY)
    assert (result.new, result.capped, result.verdicts) == (4, True, {"pass": 4})
    assert (workspace.rollout("c").new, server.answered) == (6, 10)


def test_a_cap_below_the_cost_of_a_group_still_buys_whole_rollouts(served):
    workspace, _ = served(script(*["Hm."] * 2, '<tool name="finish"></tool>'), functions="agent")
    result = workspace.rollout("c", prompts=1, group_size=8, max_usd=6.5 * USD_A_REPLY)
    assert (result.new, result.capped) == (2, True)


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_resumes_without_paying_again(served, end):
    over = threading.Event()
    workspace, server = served(lambda r: right(r) if server.answered < 4 else over.wait() and DROP)
    arguments = ["rollout", "-w", workspace.root, "--checkpoint", "c", "-n", "2"]
    with subprocess.Popen([PROGRAM, *arguments, "--concurrency", "2"]) as process:
        try:
            assert eventually(lambda: value(workspace, "select count(*) from rollouts") == 4, 120)
        finally:
            process.send_signal(end)
    over.set()
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[end]
    server.answer = right
    assert "New rollouts: 6. New verdicts: 10 pass." in taskmill(*arguments).stdout
    assert (server.answered, value(workspace, "select count(*) from calls")) == (10, 10)


def test_a_server_that_does_not_sample_is_pointed_out(served, caplog):
    workspace, server = served(right)
    workspace.rollout("c", prompts=2)
    assert "decodes greedily" in caplog.text
    caplog.clear()
    server.answer = lambda request: f"{right(request)}\n{len(server.requests)}"
    workspace.rollout("c", prompts=2, group_size=4, concurrency=1)
    assert "decodes greedily" not in caplog.text


def test_only_a_live_checkpoint_is_sampled_and_only_in_isolation(served, tmp_path):
    workspace, server = served(right)
    with pytest.raises(BadInput, match="isolates nothing"):
        copy_of(workspace, tmp_path / "other", sandbox={"backend": "process"}).rollout("c")
    workspace.retire_checkpoint("c")
    with pytest.raises(BadInput, match="not live"):
        workspace.rollout("c")
    assert server.requests == []


def test_a_sampled_checkpoint_cannot_become_another_policy(served):
    workspace, _ = served(right)
    workspace.rollout("c", prompts=1, group_size=1)
    for change in ({"model": "n"}, {"sampling": {"top_p": 0.5}}, {"efforts": ["medium:turns=2"]}):
        with pytest.raises(BadInput, match="cannot change"):
            workspace.add_checkpoint("c", **change)
    assert len(workspace.add_checkpoint("c", efforts=["high"])["efforts"]) == 2


def test_one_reply_is_never_asked_for_under_an_overlay_that_needs_an_agent(served):
    workspace, _ = served(right)
    task_id = value(workspace, "select task_id from tasks where external_id = 'Add/1'")
    proof = {"verifier_version": 1, "checkers": "", "holds": True, "reason": ""}
    context = context_of(workspace)
    for name, agents_file in (("seen", None), ("unseen", "A rule.")):
        shown = {"constraints": (), "patch_only": True, "agents_file": agents_file}
        overlay = Overlay(overlay_id=name, task_id=task_id, **shown)
        context.store.append([Witness(overlay_id=name, **proof), overlay])
    wanted = missing_attempts(context, "c", ["medium"], Selection([task_id], one_reply=True))
    assert {each.group.overlay_id for each in wanted} == {None, "seen"}
    with workspace.gym(base="c") as gym, pytest.raises(BadInput, match="in one reply"):
        gym.reset(task_id, run="r", overlay_id="unseen")
