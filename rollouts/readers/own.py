"""Reads taskmill's own record, in which any harness can hand over its rollouts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from ...environments.pools.fields import Unreadable
from ...warehouse.records import Usage
from . import record
from .conversation import Conversation
from .endings import patch_bytes
from .fields import Row, Source
from .trajectories import Trajectory


def is_own(row: Row) -> bool:
    has_work = "submission" in row or isinstance(row.get("steps"), list)
    return row.get("format") == "taskmill" or ("task" in row and has_work)


def read_own(row: Row, source: Source) -> list[Trajectory]:
    given = _validated(row)
    tools = {**(given.tools or {}), **source.tools}
    usage, submitted = given.usage or record.Usage(), given.submission
    chat = Conversation(tools)
    for message in given.messages or ():
        chat.take(message)
    talk = _stepped(given, tools) if given.steps else chat
    talk.calls = _calls(usage.calls or ())
    last = max([talk.turn, *talk.calls])
    if usage.turns is not None and usage.turns < last:
        raise Unreadable(f"Its `usage.turns` is {usage.turns}, but it has a turn {last}.")
    talk.turn = usage.turns or last
    episode = talk.episode()

    patch = patch_bytes(submitted.patch) if submitted and submitted.patch is not None else None
    answer = submitted.answer if submitted else None
    episode = replace(
        episode,
        # Steps without a prompt would make a conversation that nobody had.
        messages=chat.messages or (talk.messages if given.prompt and given.steps else []),
        patch=patch if answer is None else b"",
        final_message=_first(answer, given.final_message, episode.final_message),
        stop_reason=given.stop_reason,
        truncated=bool(given.truncated),
        error=given.error or None,
        branch=given.branch,
        commits=None if given.commits is None else tuple(given.commits),
        tree_status=given.status,
        turns=_first(usage.turns, last or None),
        prompt_tokens=_first(usage.prompt_tokens, episode.prompt_tokens),
        output_tokens=_first(usage.output_tokens, episode.output_tokens),
        cost_usd=_first(usage.cost_usd, episode.cost_usd),
        seconds=usage.seconds,
    )
    return [
        Trajectory(
            "taskmill",
            given.task.strip(),
            episode,
            given.prompt or chat.prompt,
            solution=submitted.solution if submitted else None,
            completion=submitted.completion if submitted else None,
            reported_success=given.reported_success,
            overlay_id=given.overlay,
            group=given.group,
            effort=given.effort,
            shown_version=given.verifier_version,
            name=given.id,
        )
    ]


def _validated(row: Row) -> record.Rollout:
    try:
        return record.Rollout.model_validate(row)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in first["loc"])[1:]
        said = first["msg"].removeprefix("Value error, ").removesuffix(".")
        if first["type"] == "model_type":
            said = "Input should be an object"
        raise Unreadable(f"In its `{place}`: {said}." if place else f"{said}.") from None


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def _stepped(given: record.Rollout, tools: Mapping[str, str]) -> Conversation:
    talk = Conversation(tools)
    if given.prompt:
        talk.tell("user", given.prompt)
    for number, step in enumerate(given.steps or ()):
        turn = step.turn or talk.turn + 1
        is_message = step.message is not None
        if turn < talk.turn or (is_message and turn == talk.turn):
            raise Unreadable(
                f"Its `steps[{number}].turn` is {turn}, after {talk.turn}. Turns go up, and a "
                "`message` starts a new one."
            )
        if turn > talk.turn:
            talk.turn = turn - 1
            talk.reply(_first(step.message, step.thought, ""))
        if is_message:
            if step.output:
                talk.tell("user", step.output)
            continue
        arguments = step.arguments if step.command is None else {"command": step.command}
        known: Row = {"changed": None if step.changed is None else tuple(step.changed)}
        if step.command is not None:
            known["action"] = step.command
        talk.use(step.tool or "shell", arguments, f"call_{number}", **known)
        talk.answer(f"call_{number}", step.output or "", step.exit_code)
    return talk


def _calls(given: Sequence[record.Call]) -> dict[int, Usage]:
    calls, turn = {}, 0
    for number, call in enumerate(given):
        before, turn = turn, call.turn or turn + 1
        if turn <= before:
            raise Unreadable(f"Its `usage.calls[{number}].turn` is {turn}, after {before}.")
        fields: Row = {k: tuple(v) or None if isinstance(v, list) else v for k, v in call}
        calls[turn] = replace(Usage(**fields), turn=turn)
    return calls
