"""`trl`: prompts for GRPO, demonstrations for SFT and pairs for DPO, each as a config."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...rollouts.episodes import Message
from ..pages import render
from .chats import BAD_ARGUMENTS
from .episodes import NO_TRANSCRIPT
from .job import Job
from .rows import RolloutRow
from .tables import NUMBER, OBJECTS, ROLLOUT, TASK, TEXT, table, task_columns, task_rows

# TRL tells a dataset's type by its columns, so `sft` must have none that is called `prompt`.
_SFT = {"messages": OBJECTS, "tools": OBJECTS, "rollout_id": TEXT, "reward": NUMBER, **ROLLOUT}
_PAIRS = {
    **dict.fromkeys(("prompt", "chosen", "rejected", "tools"), OBJECTS),
    "chosen_id": TEXT,
    "rejected_id": TEXT,
    **ROLLOUT,
}


@dataclass(frozen=True)
class _Said:
    row: RolloutRow
    prompt: list[Message]
    completion: list[Message]
    tools: list[dict[str, Any]] | None


def write(job: Job) -> None:
    _write_prompts(job)
    with table(job, "sft", _SFT) as sft, table(job, "preferences", _PAIRS) as preferences:
        for group in job.groups():
            said = list(_conversations(job, group))
            for one in (one for one in said if one.row.success):
                if one.row.truncated:
                    job.leave_out("it succeeded, but was cut off before it finished", "sft")
                    continue
                messages = one.prompt + one.completion
                sft.add(one.row, {**vars(one.row), "messages": messages, "tools": one.tools})
            for good, bad in _pairs(job, said):
                if any(m["role"] != "assistant" for m in good.completion + bad.completion):
                    job.mark("it has tool results, which DPO's loss does not mask", "preferences")
                pair = {
                    "prompt": good.prompt,
                    "chosen": good.completion,
                    "rejected": bad.completion,
                }
                ids = {"chosen_id": good.row.rollout_id, "rejected_id": bad.row.rollout_id}
                preferences.add(good.row, {**vars(good.row), **pair, **ids, "tools": good.tools})
    job.add_section("Using it", render("exports/trl.md"))


def _write_prompts(job: Job) -> None:
    with table(job, "grpo", TASK) as plain, table(job, "grpo_agent", TASK) as agents:
        for row in task_rows(job, "grpo"):
            if job.terms.is_one_reply(row.problem.task):
                plain.add(row, task_columns(job, row))
            elif job.terms.tools == "text":
                job.leave_out("TRL's tool loop cannot take calls written as text", "grpo_agent")
            elif row.overlay and row.overlay.later_message:
                job.leave_out(
                    "TRL's tool loop cannot send its overlay's later message", "grpo_agent"
                )
            else:
                agents.add(row, task_columns(job, row))


def _conversations(job: Job, group: Sequence[RolloutRow]) -> Iterator[_Said]:
    for row in group:
        chat = job.episodes.chat(row)
        if chat is None or (messages := chat.for_template()) is None:
            job.leave_out(BAD_ARGUMENTS if chat else NO_TRANSCRIPT, "the rollouts")
        elif not any(message["role"] == "user" for message in messages[: chat.replies[0]]):
            job.leave_out("its transcript lacks the prompt", "the rollouts")
        else:
            yield _Said(row, messages[: chat.replies[0]], messages[chat.replies[0] :], chat.tools)


def _pairs(job: Job, said: Sequence[_Said]) -> Iterator[tuple[_Said, _Said]]:
    """A success and a failure on the same prompt, each used once.

    They are taken as they were sampled. Best against worst would also pair short with long.
    """
    alike: dict[str, list[_Said]] = {}
    for one in said:
        alike.setdefault(json.dumps([one.row.task_id, one.prompt, one.tools]), []).append(one)
    for rivals in alike.values():
        good = [one for one in rivals if one.row.success and not one.row.truncated]
        for pair in zip(good, (one for one in rivals if not one.row.success), strict=False):
            if pair[0].completion == pair[1].completion:
                job.leave_out("its two sides say the same", "preferences")
            else:
                yield pair
