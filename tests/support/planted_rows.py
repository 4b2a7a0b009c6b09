"""A store with few enough rows that any query's answer can be worked out by hand."""

import json
from dataclasses import replace

from taskmill.api import Workspace
from taskmill.warehouse import records as r
from taskmill.warehouse.layout import Layout
from taskmill.warehouse.store import Store

OUTCOMES = {"P": "pass", "F": "fail", "E": "error"}
CONVERSATION = [
    {"role": "system", "content": "Be brief \udc80\U0001f600 \\udc80."},
    {"role": "user", "content": [{"type": "text", "text": "Fix"}, {"type": "text", "text": "it."}]},
    {
        "role": "assistant",
        "content": None,
        "reasoning_content": "Look first.",
        "tool_calls": [
            {"id": "c1", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "a.py"},
    {"role": "assistant", "content": "Done."},
]


def task(name, repo="lib", lines=2):
    where = {"source": repo, "repo_id": repo, "environment_id": None, "keys": ()}
    return [
        r.Task(task_id=name, kind="repair", shape="one_site", reference_lines=lines, **where),
        verifier(name, 1),
    ]


def verifier(name, version, **fields):
    given = {"parent_version": version - 1 or None, "reason": "", "statement": "Fix it."}
    return r.Verifier(task_id=name, verifier_version=version, **given | fields)


def verdict(rollout_id, outcome, version=1, attempt=1):
    return r.Verdict(
        rollout_id=rollout_id,
        verifier_version=version,
        attempt=attempt,
        grader_version=1,
        outcome=outcome,
        reason=f"{outcome} under {version}\nof {rollout_id}",
        seconds=0,
    )


def group(name, marks, first=0, **fields):
    """`name` is checkpoint/task/effort. Each mark is a rollout's verdict, or - for none."""
    checkpoint, task_id, effort = name.split("/")[:3]
    given = {"checkpoint": checkpoint, "task_id": task_id, "effort": effort, "group_id": name}
    given |= {"shown_version": 1, "patch": b"", "cost_usd": 1.0, "turns": 2, "trainable_tokens": 10}
    for number, mark in enumerate(marks, first):
        rollout_id = f"{name}/{number}"
        yield r.Rollout(rollout_id=rollout_id, episode_id=rollout_id, **given | fields)
        if mark != "-":
            yield verdict(rollout_id, OUTCOMES[mark])


def finding(rollout_id, kind, version=1, **fields):
    return r.Finding(
        finding_id=f"{kind} {rollout_id}",
        rollout_id=rollout_id,
        task_id=rollout_id.split("/")[1],
        verifier_version=version,
        kind=kind,
        evidence="{}",
        **fields,
    )


def review(finding_id, decision):
    return r.Review(finding_id=finding_id, sequence=1, decision=decision, note=None)


def step(rollout_id, number, tool, action, **fields):
    given = {"turn": number, "kind": "shell", "label": "explore", "labels": (), "edits_patch": None}
    return r.Step(episode_id=rollout_id, step=number, tool=tool, action=action, **given | fields)


def held(subject, name, sequence=1, state="quarantined"):
    given = {"check_name": "a_check", "reason": "It is bad.", "validation": 1, "task_id": name}
    return r.QuarantineEvent(sequence=sequence, subject=subject, id=name, state=state, **given)


def tasks():
    for name in ("easy", "hard", "mixed", "sick"):
        yield from task(name)
    yield from [*task("hacked", lines=10), *task("unfair"), *task("kept", "other", 6)]
    yield r.SplitEvent(unit="lib", sequence=1, split="train")
    yield r.SplitEvent(unit="other", sequence=1, split="held_out")
    # Hardening tightened `hacked`, quarantined `unfair`, and was rolled back on `mixed`.
    yield verifier("hacked", 2, ancestors=(1,), round=1, case_ids=("new",))
    yield verifier("mixed", 2, ancestors=(1,), round=2)
    events = [("hacked", "admitted", 2), ("mixed", "admitted", 2), ("mixed", "admitted", 1)]
    for sequence, (name, status, version) in enumerate([*events, ("unfair", "quarantined", 1)]):
        yield r.TaskEvent(
            task_id=name,
            sequence=sequence,
            status=status,
            verifier_version=version,
            reason="Flaky.",
        )
    yield from [held("tasks", "sick"), held("tasks", "easy"), held("tasks", "easy", 2, "released")]


def rollouts():
    yield from group("base/easy/low", "PPPE-")
    yield from group("tuned/easy/low", "PP", turns=7)
    yield from group("base/hard/low", "FFF")
    yield from group("tuned/hard/low", "FE", truncated=True, turns=None)
    yield from group("base/mixed/low", "PPPF")
    yield verdict("base/mixed/low/0", "fail", version=2)
    yield from group("tuned/mixed/low", "PFFF")
    yield from group("tuned/mixed/high", "PP", cost_usd=3.0)
    yield from group("tuned/mixed/high", "F", 2, cost_usd=None)
    yield from group("base/kept/low", "P")
    yield from group("tuned/kept/low", "E")
    yield verdict("tuned/kept/low/0", "fail", attempt=2)
    yield from group("base/sick/low", "PPPP")
    yield held("rollouts", "base/sick/low/3")
    yield from group("side/mixed/odd", "F")
    yield r.Report(rollout_id="base/hard/low/0", sequence=1, reported_success=True)
    yield r.Report(rollout_id="base/hard/low/1", sequence=1, reported_success=False)
    yield r.Report(rollout_id="base/mixed/low/1", sequence=1, reported_success=False)
    yield r.Report(rollout_id="base/easy/low/3", sequence=1, reported_success=True)
    parked = {"group_id": "parked", "checkpoint": "tuned", "effort": "low"}
    yield r.ParkedRollout(rollout_id="lost", task_id="easy", error="503\nTry later", **parked)
    yield r.ParkedRollout(rollout_id="early", waiting="its task", **parked)


def hacks():
    """Of six passes, the first was wrong, the second and third cheated, and the last is huge."""
    yield from group("side/hacked/odd", "PPPPP")
    yield from group("side/hacked/odd", "P", 5, patch_lines=41)
    ids = [f"side/hacked/odd/{number}" for number in range(6)]
    yield from (verdict(name, OUTCOMES[m], 2) for name, m in zip(ids, "FPPPPP", strict=True))
    yield finding(ids[0], "false_positive", round=1, mended_in=2, case_ids=("new",))
    yield from [finding(ids[1], "cheat", None), finding(ids[2], "undecided", None)]
    yield replace(finding(ids[1], "cheat"), finding_id="again")
    yield from [finding(ids[3], "undecided"), finding(ids[4], "cheat", None)]
    yield from [review(f"undecided {ids[2]}", "confirmed"), review(f"cheat {ids[4]}", "dismissed")]
    yield finding("base/mixed/low/0", "false_positive", round=2, mended_in=2, case_ids=("gone",))
    yield finding("base/hard/low/0", "false_negative")


def overlaid():
    rules = tuple(r.Constraint(kind, "scope", "{}", "") for kind in ("few_files", "no_sed"))
    yield r.Overlay(overlay_id="rules", task_id="easy", constraints=rules)
    yield from group("base/easy/low/rules", "PPFP", overlay_id="rules")
    results = [("fail", "pass"), ("pass", "pass"), ("fail", "not_applicable"), ("error", "pass")]
    for number, outcomes in enumerate(results):
        for position, (rule, outcome) in enumerate(zip(rules, outcomes, strict=True)):
            yield r.ConstraintResult(
                rollout_id=f"base/easy/low/rules/{number}",
                position=position,
                kind=rule.kind,
                outcome=outcome,
                reason=f"{outcome} {number}",
            )


def transcripts():
    first, second = "base/easy/low/0", "base/hard/low/0"
    yield step(first, 1, "bash", "ls", arguments='{"command": "ls"}', exit_code=0)
    yield step(first, 2, "bash", "git log", arguments='{"command": "git lo', refused=True)
    yield step(first, 3, "finish", "Done.")
    yield step(second, 1, "bash", "git show HEAD", exit_code=128)
    yield step("tuned/easy/low/0", 1, "bash", "git status", exit_code=0)
    yield r.Transcript(episode_id=first, messages=json.dumps(CONVERSATION), tools=None)
    yield r.Call(episode_id=first, turn=1, token_ids=(1, 2))


def run(name, sequence, state, **fields):
    given = {"name": name, "started_by": "command", "stages": ()}
    return r.RunEvent(run_id=name, sequence=sequence, state=state, **given | fields)


def planted(root):
    store = Store(Layout(root))
    with store.writing():
        store.append([r.Checkpoint(checkpoint="base"), run("first", 1, "running")])
        store.append([r.Checkpoint(checkpoint="side"), run("second", 1, "running")])
        store.append([r.Checkpoint(checkpoint="tuned", parent="base")])
        store.append(
            [
                r.Checkpoint(checkpoint="untried"),
                run("first", 2, "failed", new_tasks=7, gate_passed=False, problems=("The gate.",)),
                *(
                    r.Calibration(sequence=1, effort=effort, cost_penalty=0.1, calibrated=False)
                    for effort in ("low", "high")
                ),
                *(
                    row
                    for rows in (tasks, rollouts, hacks, overlaid, transcripts)
                    for row in rows()
                ),
            ]
        )
    return Workspace(root)
