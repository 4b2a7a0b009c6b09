"""`rollouts`: the tokens that were sampled, with masks, logprobs and advantages."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from datasets import List, Value

from ...warehouse.records import Usage
from ..pages import render
from .job import Job
from .rows import RolloutRow
from .tables import FLAG, NUMBER, ROLLOUT, TEXT, WHOLE, rollout_columns, table

_COLUMNS = {
    "token_ids": List(Value("int32")),
    "loss_mask": List(Value("int8")),
    "logprobs": List(NUMBER),
    "rollout_id": TEXT,
    "segment": WHOLE,
    "segments": WHOLE,
    "success": FLAG,
    "truncated": FLAG,
    "cost": NUMBER,
    "lambda": NUMBER,
    "reward": NUMBER,
    "trainable_tokens": WHOLE,
    "baseline": NUMBER,
    "advantage": NUMBER,
    "all_failed": FLAG,
    "run": TEXT,
    "step": WHOLE,
    "staleness": WHOLE,
    "weight_version": TEXT,
    "sampling": TEXT,
    **ROLLOUT,
}
_NO_IDS = "it has no token ids, or none for one of its calls"
_TABLE = "rollouts"


@dataclass
class Segment:
    """Calls whose prompts each begin with all that came before."""

    token_ids: list[int] = field(default_factory=list)
    loss_mask: list[int] = field(default_factory=list)  # 1 for a sampled token
    logprobs: list[float] | None = field(default_factory=list)  # 0 where the mask is
    weight_version: str | None = None  # None unless all its calls have the same
    sampling: str | None = None  # of its first call

    def take(self, call: Usage, prompt: Sequence[int], reply: Sequence[int]) -> None:
        if not self.token_ids:
            self.weight_version, self.sampling = call.weight_version, call.sampling
        elif call.weight_version != self.weight_version:
            self.weight_version = None
        read = prompt[len(self.token_ids) :]
        self.token_ids += [*read, *reply]
        self.loss_mask += [0] * len(read) + [1] * len(reply)
        known = [value for value in call.logprobs or () if math.isfinite(value)]
        if self.logprobs is None or not len(known) == len(call.logprobs or ()) == len(reply):
            self.logprobs = None
        else:
            self.logprobs += [*[0.0] * len(read), *known]


def segments(calls: Iterable[Usage]) -> Iterator[Segment]:
    """Of calls that all have their ids. A template that rewrites history starts a new one."""
    current = None
    for call in calls:
        prompt = list(call.prompt_token_ids or ())
        if current and prompt[: len(current.token_ids)] != current.token_ids:
            yield current
            current = None
        current = current or Segment()
        current.take(call, prompt, call.token_ids or ())
    if current:
        yield current


@dataclass(frozen=True)
class _Member:
    row: RolloutRow
    reward: float
    tokens: int
    segments: int


def write(job: Job) -> None:
    with table(job, _TABLE, _COLUMNS) as rollouts:
        for group in job.groups():
            members = _members(job, group)
            if not members:
                continue
            baseline, rewards = _baseline(members), [member.reward for member in members]
            has_signal = max(rewards) - min(rewards) > 1e-9
            for member in members:
                own = {
                    **rollout_columns(member.row),
                    "trainable_tokens": member.tokens,
                    "segments": member.segments,
                    "baseline": baseline,
                    "advantage": member.reward - baseline if has_signal else 0.0,
                    "all_failed": not any(other.row.success for other in members),
                }
                for number, segment in enumerate(segments(job.episodes.calls(member.row))):
                    if segment.logprobs is None:
                        job.mark("it lacks logprobs, so they are null", _TABLE)
                    if not has_signal:
                        job.mark("its group's rewards are equal, so its advantage is 0", _TABLE)
                    tokens = {
                        "token_ids": np.array(segment.token_ids, np.int32),
                        "loss_mask": np.array(segment.loss_mask, np.int8),
                        "logprobs": segment.logprobs and np.array(segment.logprobs),
                    }
                    rollouts.add(member.row, {**own, **vars(segment), **tokens, "segment": number})
    job.add_section("Using it", render("exports/rollouts.md"))


def _members(job: Job, group: Sequence[RolloutRow]) -> list[_Member]:
    """What is left of a group must still be one: it is judged again without those that go."""
    found = []
    for row in group:
        if (size := _size(job, row)) is None:
            job.leave_out(_NO_IDS, "the rollouts")
        elif row.reward is None:
            job.leave_out("its reward is unknown, for want of a cost or effort", "the rollouts")
        else:
            found.append(_Member(row, row.reward, *size))
    if len(found) == 1:
        job.leave_out("no other rollout of its group is left to compare it with", "the rollouts")
        return []
    if found and not (job.options.keep_failed_groups or any(m.row.success for m in found)):
        job.leave_out("only failures are left of its group", "the rollouts", len(found))
        return []
    return found


def _size(job: Job, row: RolloutRow) -> tuple[int, int] | None:
    """Its sampled tokens and its segments. They are made again later, so that few are held."""
    turns = []

    def calls() -> Iterator[Usage]:
        for call in job.episodes.calls(row):
            turns.append(call.turn if call.prompt_token_ids and call.token_ids else None)
            yield call

    lengths = [sum(segment.loss_mask) for segment in segments(calls())]
    is_whole = bool(turns) and turns == list(range(1, (row.turns or len(turns)) + 1))
    return (sum(lengths), len(lengths)) if is_whole else None


def _baseline(members: Sequence[_Member]) -> float:
    weights = [1 if m.row.baseline_kind == "mean" else m.tokens for m in members]
    return math.fsum(m.reward * w for m, w in zip(members, weights, strict=True)) / sum(weights)
