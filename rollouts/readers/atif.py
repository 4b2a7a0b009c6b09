"""ATIF trajectories, with what the Harbor trial around one says of it."""

import os
import re
from contextlib import suppress
from datetime import datetime
from itertools import islice, zip_longest
from pathlib import Path

from ...environments.pools.fields import Unreadable
from ...environments.pools.rows import read_rows
from ...warehouse.records import Usage
from ..replies import amount, count, dig, logprobs, token_ids
from .conversation import Conversation, tool_definitions, tool_name
from .endings import end, is_diff, patch_bytes
from .fields import (
    Row,
    Source,
    choice,
    content,
    dollars,
    exit_code,
    objects,
    part,
    string,
    task_name,
    tokens,
    word,
)
from .trajectories import Trajectory

_SIDE_FILE = re.compile(r".+\.trajectory\.json|trajectory\.(cont|summarization)-.+\.json")


def is_atif(row: Row) -> bool:
    is_named = (word(row, "schema_version") or "").startswith("ATIF")
    return is_named or ("agent" in row and dig(row, "steps.0.step_id") is not None)


def is_side_file(path: Path) -> bool:
    """The agent's own copy of a trial's trajectory, or a piece of it, which is no second run."""
    return bool(_SIDE_FILE.fullmatch(path.name)) and path.with_name("trajectory.json").is_file()


def read_atif(row: Row, source: Source) -> list[Trajectory]:
    talk, pieces = Conversation(source.tools), _pieces(row, source.path)
    for piece in pieces:
        for step in objects(piece, "steps", required=True):
            if not step.get("is_copied_context"):
                _take(talk, step, word(piece, "agent.model_name"))
    episode, totals = talk.episode(), pieces[-1].get("final_metrics")
    episode.tools = tool_definitions(dig(row, "agent.tool_definitions"))
    episode.cost_usd = dollars(totals, "total_cost_usd") or episode.cost_usd
    episode.prompt_tokens = tokens(totals, "total_prompt_tokens") or episode.prompt_tokens
    episode.output_tokens = tokens(totals, "total_completion_tokens") or episode.output_tokens

    extra = {key: value for piece in pieces for key, value in part(piece, "extra").items()}
    trial = _trial(source.path)
    episode.seconds = _seconds(trial)
    status = word(trial, "exception_info.exception_type") or word(extra, "exit_status")
    end(episode, status, _patch(extra), word(trial, "exception_info.exception_message") or "")
    reward = amount(dig(trial, "verifier_result.rewards.reward"))
    name = task_name(extra, "task_id", "instance_id") or word(trial, "task_name")
    return [
        Trajectory(
            "atif",
            name or source.instance,
            episode,
            talk.prompt,
            reported_success=None if reward is None or episode.error else reward >= 1,
            name=word(trial, "trial_name") or word(row, "trajectory_id", "session_id"),
        )
    ]


def _pieces(row: Row, path: Path) -> list[Row]:
    """A run whose context was summarised goes on in another file, in the same folder."""
    pieces, seen = [row], {path.name}
    while reference := word(pieces[-1], "continued_trajectory_ref"):
        name = reference.rpartition("/")[2]
        following = None if name in seen else _only_row(path.parent / name)
        if following is None:
            raise Unreadable(f"It continues in {name[:80]!r}, which is missing or damaged.")
        pieces.append(following)
        seen.add(name)
    return pieces


def _only_row(path: Path) -> Row | None:
    rows = [row for _, row in islice(read_rows(path), 2)] if os.path.isfile(path) else []
    return rows[0] if len(rows) == 1 and isinstance(rows[0], dict) else None


def _trial(path: Path) -> Row:
    folder = path.absolute().parent
    if folder.name != "agent" or not (result := folder.parent / "result.json").is_file():
        return {}
    if (trial := _only_row(result)) is None:
        raise Unreadable("Its trial's `result.json` is damaged.")
    return trial


def _seconds(trial: Row) -> float | None:
    times = (word(trial, f"agent_execution.{name}_at") or "" for name in ("started", "finished"))
    with suppress(ValueError, TypeError):
        start, stop = map(datetime.fromisoformat, times)
        return amount((stop - start).total_seconds())
    return None


def _patch(extra: Row) -> bytes | None:
    # ATIF's writers put null for what they do not know, whereas a prediction's null is "nothing".
    for name in ("patch", "git_patch", "model_patch"):
        if extra.get(name) is not None or (name == "model_patch" and name in extra):
            return patch_bytes(string(extra, name))
    submission = word(extra, "submission") or ""
    return patch_bytes(submission) if is_diff(submission) else None


def _take(talk: Conversation, step: Row, model: str | None) -> None:
    role, text = choice(step, "source", "system", "user", "agent"), content(step, "message")
    waiting: list[str] = []
    if role == "agent":
        # A step may stand for several replies, or for none if the harness acted by itself.
        replies = count(step.get("llm_call_count"))
        if replies == 0:
            return
        talk.turn += min(replies or 1, 1 << 16) - 1
        talk.reply(text, reasoning=word(step, "reasoning_content"))
        if replies in (None, 1):
            talk.record(_usage(step, model))
        for call in objects(step, "tool_calls"):
            waiting.append(word(call, "tool_call_id") or f"call_{talk.turn}_{len(waiting)}")
            talk.use(tool_name(call, "function_name"), call.get("arguments"), waiting[-1])
    else:
        talk.tell(role, text)
    results = objects(step, "observation.results")
    if results and not any(word(result, "source_call_id") for result in results):
        # Terminus shows the terminal once, after all of a reply's commands.
        results = [{}] * (len(waiting) - len(results)) + results
        results = [
            {**result, "source_call_id": call_id}
            for result, call_id in zip_longest(results, waiting)
        ]
    for result in results:
        call_id, shown = word(result, "source_call_id"), content(result, "content")
        if call_id or shown:
            talk.answer(call_id, shown, exit_code(dig(result, "extra.exit_code")))


def _usage(step: Row, model: str | None) -> Usage:
    metrics = step.get("metrics")
    return Usage(
        turn=0,
        model=word(step, "model_name") or model,
        prompt_tokens=count(dig(metrics, "prompt_tokens")),
        cached_tokens=count(dig(metrics, "cached_tokens")),
        completion_tokens=count(dig(metrics, "completion_tokens")),
        prompt_token_ids=token_ids(dig(metrics, "prompt_token_ids")),
        token_ids=token_ids(dig(metrics, "completion_token_ids")),
        logprobs=logprobs(dig(metrics, "logprobs")),
        cost_usd=dollars(metrics, "cost_usd"),
    )
