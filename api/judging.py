"""The model judge. It proposes inputs and ranks undecided findings, and decides nothing."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ..verifiers.flywheel.judging import inputs_prompt, ranking_prompt, score_in
from ..verifiers.flywheel.tightening import Hints
from ..verifiers.flywheel.turning import Work
from ..warehouse.records import Judgement
from .asking import Asker
from .context import Context

_MAX_REASON = 1000


class Judge(Asker):
    JOB = "judge"

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name, context.settings.rollouts.max_usd)
        self.connect()

    @property
    def trouble(self) -> str | None:
        return str(self.stopped) if self.stopped else next(iter(self._errors), None)

    def hint(self, works: Sequence[Work]) -> list[Work]:
        """A task whose request got no reply is hardened without."""
        requests = {}
        for at, work in enumerate(works):
            task, due = work.problem.task, (each for each in work.past.submissions if each.is_due)
            patches = [each.patch for each in due if each.outcome == "pass"]
            if patches or work.looks_ahead:
                prompt = inputs_prompt(work.problem, patches)
                requests[at] = self.writing("inputs", prompt, task.repo_id, task.task_id)
        replies = dict(zip(requests, self.ask(list(requests.values())), strict=True))
        return [
            replace(work, hints=Hints(w.checkpoint, w.reply)) if (w := replies.get(at)) else work
            for at, work in enumerate(works)
        ]

    def rank(self, checkpoints: Sequence[str]) -> int:
        """Returns how many findings got a score."""
        context, name = self._context, self.checkpoint.checkpoint
        rows = context.fetch("unjudged", judge=name, checkpoints=list(checkpoints))
        problems, requests = context.problems({row["task_id"] for row in rows}), []
        for row in rows:
            problem = problems[row["task_id"]]
            prompt = ranking_prompt(problem, row["patch"], json.loads(row["evidence"]))
            requests.append(self.writing("ranking", prompt, problem.task.repo_id, row["task_id"]))
        distinct = {request.writing_id: request for request in requests}
        self.ask(list(distinct.values()))
        judgements = [
            Judgement(
                finding_id=row["finding_id"],
                judge=name,
                score=None if found.cut_short else score_in(found.reply),
                reason=found.reply.strip()[:_MAX_REASON],
            )
            for row, request in zip(rows, requests, strict=True)
            if (found := self.replies.get(request.writing_id))
        ]
        context.store.append(judgements)
        return sum(judgement.score is not None for judgement in judgements)
