"""`atif`: one file for each rollout, in Harbor's Agent Trajectory Interchange Format."""

import json
import math
from typing import Any

from ...rollouts.episodes import Message
from ...warehouse.records import Usage
from ..pages import render
from .chats import BAD_ARGUMENTS, Chat, arguments_of
from .episodes import NO_TRANSCRIPT
from .job import Job
from .rows import RolloutRow

_TABLE = "trajectories"
# ATIF has no field for any of these, so they go in `extra`.
_FACTS = (
    *("task_id", "overlay_id", "verifier_version", "group_id", "checkpoint", "is_language_model"),
    *("run", "step", "effort", "kind", "source", "licence", "outcome", "success", "truncated"),
    *("stop_reason", "reward", "advantage", "nominal_cost", "phase", "cheated"),
)


def write(job: Job) -> None:
    (job.folder / _TABLE).mkdir()
    for row in (row for group in job.groups() for row in group):
        if (chat := job.episodes.chat(row)) is None:
            job.leave_out(NO_TRANSCRIPT, "the rollouts")
            continue
        if chat.for_template() is None:
            job.mark(f"{BAD_ARGUMENTS}, so they are in its `extra`", _TABLE)
        text = json.dumps(_trajectory(job, row, chat), allow_nan=False)
        (job.folder / _TABLE / f"{row.rollout_id}.json").write_text(f"{text}\n")
        job.wrote(row, _TABLE)
    job.add_section("Using it", render("exports/atif.md"))


def _trajectory(job: Job, row: RolloutRow, chat: Chat) -> dict[str, Any]:
    steps = _steps(chat.messages)
    replies = [step for step in steps if step["source"] == "agent"]
    # An imported step may stand for several calls, and then which is whose is not known.
    for call in job.episodes.calls(row) if len(replies) == row.turns else ():
        if 1 <= call.turn <= len(replies):
            replies[call.turn - 1] |= _known(model_name=call.model, metrics=_metrics(call))
    harness = "taskmill" if row.origin in ("sampled", "live") else row.origin
    return {
        "schema_version": "ATIF-v1.8",
        "session_id": row.rollout_id,
        "trajectory_id": row.rollout_id,
        "agent": _known(
            name=harness, version="unknown", model_name=row.checkpoint, tool_definitions=chat.tools
        ),
        "steps": steps,
        "final_metrics": _known(
            total_completion_tokens=row.trainable_tokens,
            total_cost_usd=row.cost,
            total_steps=len(steps),
        ),
        "extra": {
            **{name: getattr(row, name) for name in _FACTS},
            "lambda": row.cost_penalty,
            "position": job.tally.rows[_TABLE],
            "patch": job.episodes.patch(row),
        },
    }


def _steps(messages: list[Message]) -> list[dict[str, Any]]:
    steps: list[dict[str, Any]] = []
    for message in messages:
        role, text = message["role"], message["content"]
        if role == "tool" and steps and steps[-1]["source"] == "agent":
            ids = [call["tool_call_id"] for call in steps[-1].get("tool_calls", ())]
            answered = message["tool_call_id"] if message.get("tool_call_id") in ids else None
            results = steps[-1].setdefault("observation", {"results": []})["results"]
            results.append(_known(source_call_id=answered, content=text))
            continue
        source = {"assistant": "agent", "system": "system"}.get(role, "user")
        steps.append({"step_id": len(steps) + 1, "source": source, "message": text})
        if source == "agent":
            calls = [_call(call) for call in message.get("tool_calls") or ()]
            steps[-1] |= _known(
                reasoning_content=message.get("reasoning_content"), tool_calls=calls or None
            )
    return steps


def _call(call: dict[str, Any]) -> dict[str, Any]:
    arguments, function = arguments_of(call), call["function"]
    return _known(
        tool_call_id=call["id"],
        function_name=function["name"],
        arguments=arguments or {},
        extra={"arguments": function["arguments"]} if arguments is None else None,
    )


def _metrics(call: Usage) -> dict[str, Any]:
    return _known(
        prompt_tokens=call.prompt_tokens,
        completion_tokens=call.completion_tokens,
        cached_tokens=call.cached_tokens,
        cost_usd=call.cost_usd,
        prompt_token_ids=call.prompt_token_ids,
        completion_token_ids=call.token_ids,
        logprobs=call.logprobs if all(map(math.isfinite, call.logprobs or ())) else None,
    )


def _known(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
