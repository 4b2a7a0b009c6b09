"""The model that writes for growth: asks it, keeps every reply, and counts what came of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..environments import model_statements
from ..environments.model_faults import Unusable
from ..rollouts.client import Client, Overflow
from ..rollouts.spending import CapReached, Purse
from ..rollouts.tool_calls import without_thinking
from ..verifiers.drafts import Admitted
from ..warehouse.errors import BadInput, Fault
from ..warehouse.ids import digest
from ..warehouse.records import Writing
from .attempting import client_for
from .batches import Threads
from .checkpoints import find_checkpoint
from .context import Context, log

_MAX_MISSES, _MAX_ERRORS = 40, 3  # in a row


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


class Author:
    """Only this process talks to the server. Batches are handed its replies."""

    def __init__(self, context: Context, name: str) -> None:
        self._context, self.checkpoint = context, find_checkpoint(context, name)
        self.faults, self.statements, self._errors = Tally(), Tally(), Counter[str]()
        self.stopped: Exception | None = None
        self._client: Client | None = None
        self._purse, self._reused, self._errors_in_a_row = (
            Purse(context.settings.pool.max_usd),
            0,
            0,
        )
        self.replies = {w.writing_id: w for w in context.store.read(Writing, checkpoint=name)}

    def connect(self) -> Client:
        """Put off until there is something to write, so that a full pool needs no key."""
        if not self.checkpoint.live:
            raise BadInput(
                f"{self.checkpoint.checkpoint} is not live, so it cannot write tasks. Name a "
                "checkpoint that is served (see `taskmill checkpoint list`), or no model."
            )
        settings = self._context.settings.rollouts
        self._client = self._client or client_for(self.checkpoint, settings, self._purse)
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.__exit__()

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
        name = self.checkpoint.checkpoint
        return Writing(
            writing_id=digest(name, repo_id, task_id, prompt),
            checkpoint=name,
            purpose="statement" if task_id else "fault",
            repo_id=repo_id,
            task_id=task_id,
            prompt=prompt,
        )

    def ask(self, requests: Sequence[Writing]) -> list[Writing | None]:
        """Each with its reply, or None. What is stored is not asked for again."""
        missing = [request for request in requests if request.writing_id not in self.replies]
        self._reused += len(requests) - len(missing)
        client, threads = self.connect(), Threads(self._context.settings.rollouts.concurrency)
        try:
            for done, _ in enumerate(threads(lambda one: self._ask(client, one), missing), 1):
                log.info("Asking %s: %d of %d", self.checkpoint.checkpoint, done, len(missing))
        finally:  # also on Ctrl-C, since they are paid for
            self._context.store.append(
                filter(None, (self.replies.get(m.writing_id) for m in missing))
            )
        return [self.replies.get(request.writing_id) for request in requests]

    def _ask(self, client: Client, request: Writing) -> None:
        if self.stopped:
            return
        effort, messages = self.checkpoint.efforts[0], [{"role": "user", "content": request.prompt}]
        try:
            reply = client.complete(messages, None, effort.reply_tokens, effort.reasoning)
        except Overflow:
            self.replies[request.writing_id] = replace(
                request, cut_short="the request does not fit the model's context"
            )
        except (BadInput, CapReached) as error:
            self.stopped = self.stopped or error
        except Fault as error:
            self._errors[str(error)] += 1
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= _MAX_ERRORS:
                self.stopped = self.stopped or Fault(f"{_MAX_ERRORS} requests in a row failed.")
        else:
            usage, self._errors_in_a_row = reply.usage, 0
            self.replies[request.writing_id] = replace(
                request,
                reply=without_thinking(reply.text),
                cut_short="it reached the token limit" if usage.finish_reason == "length" else None,
                prompt_tokens=usage.prompt_tokens,
                output_tokens=usage.completion_tokens,
                cost_usd=usage.cost_usd,
            )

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
