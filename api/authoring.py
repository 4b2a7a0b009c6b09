"""The model that writes for growth, and what came of its replies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..environments import model_statements
from ..environments.model_faults import Unusable
from ..verifiers.drafts import Admitted
from ..warehouse.records import Writing
from .asking import Asker
from .context import Context

_MAX_MISSES = 40  # in a row


@dataclass
class Tally:
    """What came of one command's replies of one sort."""

    admitted: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    misses: int = 0  # since the last that was admitted

    @property
    def asked(self) -> int:
        return self.admitted + self.rejected.total()

    @property
    def given_up(self) -> bool:
        return self.misses >= _MAX_MISSES

    def count(self, admitted: int, reasons: Sequence[str]) -> None:
        self.admitted += admitted
        self.rejected.update(reasons)
        self.misses = 0 if admitted else self.misses + len(reasons)


@dataclass(frozen=True)
class Authorship:
    checkpoint: str
    faults: Tally
    statements: Tally
    reused: int  # replies that an earlier command had paid for
    spent_usd: float | None
    errors: dict[str, int]  # requests that got no reply, by reason
    stopped: str | None  # why growth ended early


class Author(Asker):
    JOB = "write tasks"

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name, context.settings.pool.max_usd)
        self.faults, self.statements = Tally(), Tally()

    def result(self) -> Authorship:
        return Authorship(
            self.checkpoint.checkpoint,
            self.faults,
            self.statements,
            self._reused,
            self._purse.spent if self._purse.is_known else None,
            dict(self._errors.most_common()),
            self.stopped and str(self.stopped),
        )

    def request(self, prompt: str, repo_id: str, task_id: str | None = None) -> Writing:
        """For a task's statement, or without a task for a fault."""
        return self.writing("statement" if task_id else "fault", prompt, repo_id, task_id)

    def reword(self, admitted: Sequence[Admitted]) -> list[Admitted]:
        """With the model's statements where they pass.

        Once it has stopped, a task that lacks only its statement is left for the next command to
        make again. One whose fault has been paid for is kept.
        """
        if self.statements.given_up or not self._context.settings.pool.model_statements:
            return list(admitted)
        requests = {
            task.task_id: self.request(
                model_statements.statement_prompt(found.verifier.statement, int(task.task_id, 16)),
                task.repo_id,
                task.task_id,
            )
            for found in admitted
            if (task := found.task).kind in model_statements.KINDS
        }
        replies = dict(zip(requests, self.ask(list(requests.values())), strict=True))
        kept = []
        for found in admitted:
            if writing := replies.get(found.task.task_id):
                kept.append(self._reworded(found, writing))
            elif found.task.fault_by or found.task.task_id not in replies or not self.stopped:
                kept.append(found)
        return kept

    def _reworded(self, found: Admitted, writing: Writing) -> Admitted:
        reply, patch = "" if writing.cut_short else writing.reply, found.task.reference_patch or b""
        try:
            statement = model_statements.read_statement(found.verifier.statement, patch, reply)
        except Unusable as error:
            self.statements.count(0, [error.reason])
            return found
        self.statements.count(1, [])
        verifier = replace(found.verifier, statement=statement, statement_by=writing.checkpoint)
        return replace(found, verifier=verifier)
