"""The `rollout` operation: have a checkpoint make the attempts that are missing, and grade them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..environments.workers import Worker
from ..rollouts import search
from ..rollouts.episodes import Prices
from ..rollouts.recording import count_nominally, sampled_rows
from ..verifiers.overlays.presenting import prompt
from ..verifiers.problems import Problem
from ..warehouse.errors import BadInput, Fault
from ..warehouse.records import Record, Rollout
from .batches import or_fault
from .checkpoints import find_checkpoint
from .choosing import Selection, Wanted, missing_attempts
from .context import Context, log
from .dispatching import Dispatcher
from .grading import grade_rollouts
from .settings import SearchSettings
from .witnesses import recheck_witnesses


@dataclass(frozen=True)
class Sampling:
    checkpoint: str
    wanted: int  # those that were missing
    new: int
    errors: dict[str, int] = field(default_factory=dict)  # by reason. The next run tries again
    spent_usd: float | None = None
    stopped: str | None = None  # why it ended early
    capped: bool = False
    verdicts: dict[str, int] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        return self.new == self.wanted and "error" not in self.verdicts


def sample_rollouts(context: Context, name: str, selection: Selection) -> Sampling:
    """After a bad key or a spent quota, what has finished is graded before that is raised."""
    checkpoint = find_checkpoint(context, name)
    with context.store.writing():
        recheck_witnesses(context)
        if name == search.NAME:
            count = _sample_search(context, selection)
            return Sampling(name, count, count, verdicts=grade_rollouts(context, name))
        if not checkpoint.live:
            remedy = "Give" if checkpoint.endpoint is None else "If its weights are served, give"
            raise BadInput(
                f"{name} is not live, so it cannot be sampled. {remedy} its server with "
                f"`taskmill checkpoint add {name} --endpoint URL --model MODEL`."
            )
        context.require_isolation("A model's code")
        selection = replace(selection, one_reply=checkpoint.functions == "one-reply")
        wanted = missing_attempts(context, name, [e.name for e in checkpoint.efforts], selection)
        run = Dispatcher(context, checkpoint, wanted)
        run.dispatch()
        verdicts = grade_rollouts(context, name)
        if run.refusal:
            raise BadInput(f"{run.refusal} Rollouts stored before that: {run.done}.")
        spent = run.purse.spent if run.purse.is_known else None
        errors = dict(run.errors.most_common())
        return Sampling(name, run.total, run.done, errors, spent, run.stopped, run.capped, verdicts)


def _sample_search(context: Context, selection: Selection) -> int:
    context.store.append([search.checkpoint()])
    efforts = context.settings.search.budget.model_dump()
    wanted = missing_attempts(
        context, search.NAME, efforts, replace(selection, patch_only=True), search.SHAPES
    )
    problems = context.problems({each.group.task_id for each in wanted})
    by_prompt = itertools.groupby(wanted, lambda each: (each.group.task_id, each.overlay))
    batches = [(problems[task_id], list(groups)) for (task_id, _), groups in by_prompt]
    total, done = sum(len(each.indexes) for each in wanted), 0
    log.info("Sampling rollouts: 0 of %d", total)
    fault = None
    work = partial(search_batch, context.settings.search, context.settings.reward.usd_per_hour)
    for rows in context.run_batches(work, batches):
        if isinstance(rows, Fault):
            fault = rows
            continue
        context.store.append(sorted(rows, key=lambda row: isinstance(row, Rollout)))
        done += sum(isinstance(row, Rollout) for row in rows)
        log.info("Sampling rollouts: %d of %d", done, total)
    if fault:
        raise fault
    return done


def search_batch(
    own: SearchSettings, usd_per_hour: float, batch: tuple[Problem, Sequence[Wanted]]
) -> list[Record] | Fault:
    return or_fault(partial(_search, own, usd_per_hour, *batch))


def _search(
    own: SearchSettings, usd_per_hour: float, problem: Problem, wanted: Sequence[Wanted]
) -> list[Record]:
    """All that the policy learns of a task is its start tree and its prompt."""
    prices = Prices(own.usd_per_million_prompt_tokens, own.usd_per_million_output_tokens)
    text, rows = prompt(problem.verifier.statement, wanted[0].overlay), []
    with Worker.warm(problem.bench, problem.start) as worker:
        policy = search.Search(worker, text)
        for group, index in ((each.group, index) for each in wanted for index in each.indexes):
            episode = policy.attempt(getattr(own.budget, group.effort), group.rollout_id(index))
            count_nominally(episode, text, prices)
            rows += sampled_rows(group, index, episode, usd_per_hour, nominal=True)
    return rows
