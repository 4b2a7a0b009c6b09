"""`specforge`: a checkpoint's conversations, for training a draft model on its replies."""

import json
from itertools import pairwise

from ...rollouts.episodes import Message
from ..pages import render
from .chats import BAD_ARGUMENTS
from .episodes import NO_TRANSCRIPT
from .job import Job

_TABLE = "conversations"


def write(job: Job) -> None:
    checkpoints = set[str]()
    with (job.folder / f"{_TABLE}.jsonl").open("w") as file:
        for row in (row for group in job.groups() for row in group):
            chat = job.episodes.chat(row)
            if chat is None or (messages := chat.for_template()) is None:
                job.leave_out(BAD_ARGUMENTS if chat else NO_TRANSCRIPT, "the rollouts")
                continue
            if not _takes_turns(messages):
                job.mark("a reply follows no prompt or result, so SpecForge cuts it there", _TABLE)
            if not checkpoints:
                # `datasets` takes the file's type from its first megabytes. Unless the messages
                # there differ in their keys, it refuses a later one with thoughts or calls.
                messages[0] = {"reasoning_content": "", **messages[0]}
            line = {
                "id": row.rollout_id + (f"-{row.repeat}" if row.repeat else ""),
                "conversations": [_flat(message) for message in messages],
                "tools": json.dumps(chat.tools or []),
                "task_id": row.task_id,
                "checkpoint": row.checkpoint,
                "phase": row.phase or "",
                "position": job.tally.rows[_TABLE],
            }
            file.write(json.dumps(line) + "\n")
            job.wrote(row, _TABLE)
            checkpoints.add(row.checkpoint)
    job.add_config(_TABLE, f"{_TABLE}.jsonl")
    job.add_section("Using it", render("exports/specforge.md", checkpoints=sorted(checkpoints)))


def _flat(message: Message) -> Message:
    """SpecForge infers one Arrow type for the file, and parses these again from text."""
    calls = message.get("tool_calls")
    return {**message, "tool_calls": json.dumps(calls)} if calls else message


def _takes_turns(messages: list[Message]) -> bool:
    roles = pairwise([None, *(message["role"] for message in messages)])
    return all(before in ("user", "tool") for before, role in roles if role == "assistant")
