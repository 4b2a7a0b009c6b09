"""The `harden` operation: rounds, until one changes nothing or a budget is spent."""

import time
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from ..verifiers.flywheel.tightening import Effort
from ..verifiers.flywheel.turning import AUDITOR_VERSION, Turn, Work, turn
from ..warehouse.errors import BadInput
from ..warehouse.records import Round, Standing
from .checkpoints import find_checkpoint, registry
from .choosing import Selection
from .context import Context, log
from .grading import grade_rollouts
from .judging import Judge
from .lineage import next_versions, pasts, promotions
from .sampling import sample_rollouts
from .settings_file import overridden

_TASKS_AT_ONCE = 1000
_SECONDS_BETWEEN_WRITES = 20


@dataclass
class RoundResult:
    round: int
    sampled: int = 0
    looked_ahead: int = 0  # tasks
    audited: int = 0  # rollouts
    false_positives: int = 0
    false_negatives: int = 0
    undecided: int = 0
    new_versions: int = 0
    quarantined: int = 0
    regraded: int = 0


@dataclass
class Hardening:
    rounds: list[RoundResult] = field(default_factory=list)
    waiting: int = 0  # tasks that a budget left for the next command
    unsampled: int = 0  # tasks that were left out, since they have no rollouts
    unisolated: int = 0  # tasks that were left out for want of an isolated sandbox
    ranked: int = 0  # undecided findings that the judge gave a score
    errors: dict[str, str] = field(default_factory=dict)  # by task. The next command tries again
    unanswered: dict[str, str] = field(default_factory=dict)  # why a checkpoint fell short
    ungraded: int = 0  # rollouts whose verdict is an `error`


def harden(
    context: Context,
    checkpoints: Sequence[str],
    *,
    resting: Collection[str] = (),
    only_sampled: bool = False,
) -> Hardening:
    """With no checkpoints, all of them. Those that are `resting` are not sampled.

    With `only_sampled`, a task that has no rollouts is left out.
    """
    context.layout.check()
    names = [find_checkpoint(context, name).checkpoint for name in checkpoints]
    with context.store.writing():
        flywheel = _Flywheel(context, names or list(registry(context)), resting, only_sampled)
        try:
            flywheel.run()
        finally:
            if flywheel.judge:
                flywheel.judge.close()
    return flywheel.result


class _Flywheel:
    def __init__(
        self, context: Context, checkpoints: list[str], resting: Collection[str], only_sampled: bool
    ) -> None:
        self._only_sampled = only_sampled
        self._context, self._checkpoints, self.result = context, checkpoints, Hardening()
        self._settings = own = context.settings.harden
        self._deadline = None if own.minutes is None else time.time() + 60 * own.minutes
        known = registry(context)
        live = (name for name in checkpoints if name in known and known[name].live)
        self._spent = {name: 0.0 for name in live if name not in resting and own.samples}
        self.judge = None if own.judge is None else Judge(context, own.judge)

    def run(self) -> None:
        context, result = self._context, self.result
        self._grade()
        for _ in range(self._settings.rounds):
            sampled = sum(map(self._sample, list(self._spent))) if self._has_time else 0
            if not (due := self._due()) or not self._has_time:
                result.waiting = len(due)
                break
            number = max(context.store.values(Round, "round"), default=0) + 1
            standings = tuple(Standing(**row) for row in context.fetch("standings"))
            context.store.append([Round(round=number, standings=standings)])
            result.rounds.append(counts := RoundResult(number, sampled))
            self._store(self._turns(number, due), counts)
            if counts.new_versions:
                counts.regraded = self._grade()
            elif self._has_time:
                break
        else:
            result.waiting = len(self._due())
        if result.unisolated:
            log.warning("%s", context.isolation_problem(f"The code of {result.unisolated} tasks"))
        if self.judge:
            result.ranked = self.judge.rank(self._checkpoints)
            if self.judge.trouble:
                result.unanswered[self.judge.checkpoint.checkpoint] = self.judge.trouble

    @property
    def _has_time(self) -> bool:
        return self._deadline is None or time.time() < self._deadline

    def _grade(self) -> int:
        outcomes = grade_rollouts(self._context, None)
        self.result.ungraded = outcomes.get("error", 0)
        return sum(outcomes.values())

    def _sample(self, name: str) -> int:
        """Its usual draw, and more on the tasks that were mended for it, to see if that held."""
        mended = [row["task_id"] for row in self._context.fetch("mended_for", checkpoint=name)]
        more = self._draw(name, Selection(mended, more=self._settings.samples)) if mended else 0
        return more + (self._draw(name, Selection()) if name in self._spent else 0)

    def _draw(self, name: str, selection: Selection) -> int:
        """A checkpoint that falls short is not asked again."""
        context, cap, count = self._context, self._context.settings.rollouts.max_usd, 0
        left = None if cap is None else max(0.0, cap - self._spent[name])
        chosen = overridden(context.settings, "rollouts", max_usd=left)
        try:
            found = sample_rollouts(context.under(chosen), name, selection)
            self._spent[name] += found.spent_usd or 0
            count = found.new
            trouble = next(iter(found.errors), found.stopped) if count < found.wanted else None
        except BadInput as error:
            trouble = str(error)
        if trouble:
            self.result.unanswered[name] = trouble
            del self._spent[name]
        return count

    def _due(self) -> dict[str, bool]:
        """The tasks that have work, and whether the look-ahead is part of it."""
        context, wanted = self._context, self._settings.look_ahead
        given = {"auditor_version": AUDITOR_VERSION, "checkpoints": self._checkpoints}
        rows = [row for row in context.fetch("due_tasks", **given) if row["has_due"] or wanted]
        if self._only_sampled:
            self.result.unsampled = sum(not row["is_sampled"] for row in rows)
            rows = [row for row in rows if row["is_sampled"]]
        if any(row["needs_isolation"] for row in rows) and context.isolation_problem(""):
            self.result.unisolated = sum(row["needs_isolation"] for row in rows)
            rows = [row for row in rows if not row["needs_isolation"]]
        rows = [row for row in rows if row["task_id"] not in self.result.errors]
        return {row["task_id"]: row["looks_ahead"] and wanted for row in rows}

    def _turns(self, number: int, due: dict[str, bool]) -> Iterator[Turn]:
        context, own, done = self._context, self._settings, 0
        effort = Effort(own.inputs, own.probes, own.cases)
        for at in range(0, len(due), _TASKS_AT_ONCE):
            if not self._has_time:
                return
            ids = list(due)[at : at + _TASKS_AT_ONCE]
            problems, versions = context.problems(ids), next_versions(context, ids)
            works = [
                Work(
                    problems[i], past, number, versions[i], due[i], effort, deadline=self._deadline
                )
                for i, past in pasts(context, ids, self._checkpoints).items()
            ]
            for found in context.run_batches(turn, self.judge.hint(works) if self.judge else works):
                done += 1
                log.info("Round %d: %d of %d tasks", number, done, len(due))
                yield found

    def _store(self, turns: Iterator[Turn], counts: RoundResult) -> None:
        """Several tasks at once, since each write makes a file in each table."""
        ready, written = list[Turn](), time.monotonic()
        try:
            for found in turns:
                ready.append(found)
                if time.monotonic() > written + _SECONDS_BETWEEN_WRITES:
                    batch, ready = ready, []
                    self._write(batch, counts)
                    written = time.monotonic()
        finally:
            self._write(ready, counts)

    def _write(self, turns: list[Turn], counts: RoundResult) -> None:
        verifiers = [each.verifier for each in turns if each.verifier]
        findings = [finding for each in turns for finding in each.findings]
        audits = [audit for each in turns for audit in each.audits]
        marks = [each.look_ahead for each in turns if each.look_ahead]
        cases = [case for each in turns for case in each.cases]
        events = promotions(self._context, verifiers)
        self._context.store.append([*cases, *verifiers, *findings, *events, *audits, *marks])
        self.result.errors |= {each.task_id: each.error for each in turns if each.error}
        kinds = Counter(finding.kind for finding in findings)
        counts.looked_ahead += len(marks)
        counts.audited += len(audits)
        counts.false_positives += kinds["false_positive"]
        counts.false_negatives += kinds["false_negative"]
        counts.undecided += kinds["undecided"]
        counts.new_versions += len(verifiers)
        counts.quarantined += sum(event.status == "quarantined" for event in events)
