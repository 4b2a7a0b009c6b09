"""Asks a checkpoint one question after another, and keeps every reply."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..rollouts.client import Client, Overflow
from ..rollouts.spending import CapReached, Purse
from ..rollouts.tool_calls import without_thinking
from ..warehouse.errors import BadInput, Fault
from ..warehouse.ids import digest
from ..warehouse.records import Purpose, Writing
from .attempting import client_for
from .batches import Threads
from .checkpoints import find_checkpoint
from .context import Context, log

_MAX_ERRORS = 3  # in a row


class Asker:
    """Only this process talks to the server. Batches are handed its replies."""

    JOB: str  # completes "it cannot ..."

    def __init__(self, context: Context, name: str, max_usd: float | None) -> None:
        self._context, self.checkpoint = context, find_checkpoint(context, name)
        self.stopped: Exception | None = None
        self._client: Client | None = None
        self._purse, self._errors = Purse(max_usd), Counter[str]()
        self._reused = self._errors_in_a_row = 0
        self.replies = {w.writing_id: w for w in context.store.read(Writing, checkpoint=name)}

    def connect(self) -> Client:
        """Put off until there is something to ask, so that a full pool needs no key."""
        if not self.checkpoint.live:
            raise BadInput(
                f"{self.checkpoint.checkpoint} is not live, so it cannot {self.JOB}. Name a "
                "checkpoint that is served (see `taskmill checkpoint list`), or no model."
            )
        settings = self._context.settings.rollouts
        self._client = self._client or client_for(self.checkpoint, settings, self._purse)
        return self._client

    def close(self) -> None:
        if self._client:
            self._client.__exit__()

    def writing(self, purpose: Purpose, prompt: str, repo_id: str, task_id: str | None) -> Writing:
        name = self.checkpoint.checkpoint
        return Writing(
            writing_id=digest(name, repo_id, task_id, prompt),
            checkpoint=name,
            purpose=purpose,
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
