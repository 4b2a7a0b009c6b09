"""Asks an OpenAI-compatible server for chat completions, patiently and within a spending cap."""

import json
import logging
import os
import random
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

from ..environments.stopping import Stopped, stopping
from ..warehouse.errors import BadInput, Fault
from ..warehouse.records import Checkpoint, Usage
from .episodes import Message
from .refusals import Cause, asked_wait, cause_of
from .replies import dig, read_usage
from .spending import Purse, prices_of

T = TypeVar("T")
log = logging.getLogger("taskmill")

# Sent unasked. Each is dropped for a server that refuses it.
_OPTIONAL = {
    "temperature": 1.0,
    "logprobs": True,
    "return_token_ids": True,
    "return_spec_tokens_details": True,
}
MALFORMED = "malformed_call"  # the finish reason of a reply that the server could not parse
_LIMIT, _NEWER_LIMIT = "max_tokens", "max_completion_tokens"
_MAX_BACK_OFF_SECONDS, _MAX_WAIT_SECONDS = 60, 900


class Overflow(Exception):
    """The conversation does not fit the model's context."""


class ToolsRefused(Fault):
    """The server does not offer native tool calls."""


@dataclass(frozen=True)
class Patience:
    retries: int
    first_wait_seconds: float
    request_seconds: float


@dataclass(frozen=True)
class Reply:
    message: Message
    usage: Usage

    @property
    def text(self) -> str:
        content = self.message.get("content")
        parts = [dig(part, "text") for part in content] if isinstance(content, list) else [content]
        return "".join(part for part in parts if isinstance(part, str))


@dataclass(frozen=True)
class _Failure:
    cause: Cause
    text: str
    wait: float | None = None


class Client:
    """One for all of a command's threads. What no retry can mend is raised as BadInput."""

    def __init__(self, checkpoint: Checkpoint, patience: Patience, purse: Purse) -> None:
        import openai  # takes a second

        self.checkpoint, self.purse, self._patience = checkpoint, purse, patience
        self._key, self._prices = _key_of(checkpoint), prices_of(checkpoint)
        if purse.cap is not None and self._prices is None:
            raise BadInput(
                f"A spending cap needs prices, and {checkpoint.checkpoint} has none. Give them "
                "with `taskmill checkpoint add`: --prompt-price and --output-price."
            )
        # Left to itself, the library would send the user's OpenAI credentials to any server.
        theirs = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
        names = ["OpenAI-Organization", "OpenAI-Project", *(x.partition(":")[0] for x in theirs)]
        headers: dict[str, Any] = {name.strip(): openai.omit for name in names if name.strip()}
        self._api = openai.OpenAI(
            base_url=checkpoint.endpoint,
            api_key=self._key or "none",
            admin_api_key="",
            default_headers=headers | {"Authorization": f"Bearer {self._key or 'none'}"},
            max_retries=0,
            timeout=openai.Timeout(patience.request_seconds, connect=10),
        )
        self._chosen = json.loads(checkpoint.sampling)
        self._refused: frozenset[str] | None = None  # known once a request has succeeded
        self._unwarned = threading.Semaphore(1)
        self.takes_tools: bool | None = {"native": True, "text": False}.get(checkpoint.tools)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._api.close()

    @property
    def refused_fields(self) -> frozenset[str]:
        return (self._refused or frozenset()) - {_LIMIT}

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] | None,
        max_tokens: int,
        reasoning: str | None = None,
        turn: int = 1,
    ) -> Reply:
        refused, limit, retries = set(self._refused or ()), max_tokens, 0
        while True:
            self.purse.check()
            fields = self._fields(refused, limit, reasoning)
            body = {**fields, "messages": list(messages), **({"tools": tools} if tools else {})}
            began = time.monotonic()
            answer = _interruptibly(self._post, body)
            if not isinstance(answer, _Failure):
                self._refused = frozenset(refused)
                self.takes_tools = True if tools and self.takes_tools is None else self.takes_tools
                usage = replace(read_usage(answer, turn), seconds=time.monotonic() - began)
                usage = replace(self._paid(usage), sampling=json.dumps(fields), retries=retries)
                return Reply(answer["choices"][0]["message"], usage)
            if answer.cause == "malformed":
                # It is the model's doing, so asking again would hide it. Its cost is not given.
                seconds, sent = time.monotonic() - began, json.dumps(fields)
                usage = Usage(turn=turn, finish_reason=MALFORMED, sampling=sent, seconds=seconds)
                return Reply({"content": ""}, replace(usage, retries=retries))
            if answer.cause == "overflow" and limit:
                limit = 0  # some servers count it against the context, and less may still fit
            elif answer.cause == "passing" and retries < self._patience.retries:
                self._pause(answer, retries)
                retries += 1
            elif answer.cause in ("request", "tools") and (more := self._blame(answer, fields)):
                refused |= more
            else:
                raise self._error(answer, retries)

    def _fields(self, refused: set[str], limit: int, reasoning: str | None) -> dict[str, Any]:
        fields = {name: value for name, value in _OPTIONAL.items() if name not in refused}
        fields |= {_NEWER_LIMIT if _LIMIT in refused else _LIMIT: limit or None}
        fields |= {"reasoning_effort": reasoning, **self._chosen, "model": self.checkpoint.model}
        return {name: value for name, value in fields.items() if value is not None}

    def _blame(self, failure: _Failure, fields: dict[str, Any]) -> set[str]:
        """The fields to try without. Only a request that then succeeds makes that last."""
        optional = (fields.keys() & _OPTIONAL.keys()) - self._chosen.keys()
        named = {name for name in optional if name in failure.text}
        named |= {_LIMIT} if _LIMIT in fields and _NEWER_LIMIT in failure.text else set()
        if self._refused is not None:
            return fields.keys() & self._refused  # this request set out before that was known
        return named or (set() if failure.cause == "tools" else optional - {"temperature"})

    def _post(self, body: dict[str, Any]) -> Any:
        import openai

        try:
            # Not by `create`, whose typed result would fill in or refuse what servers differ on.
            data = json.dumps(body).encode()
            answer = json.loads(self._api.post("/chat/completions", cast_to=bytes, content=data))
        except openai.APIStatusError as error:
            status, text = error.status_code, error.response.text
            wait = asked_wait(error.response.headers)
            return _Failure(cause_of(status, text), f"HTTP {status}: {text}", wait)
        except openai.APIConnectionError as error:
            return _Failure("passing", f"{error} {error.__cause__ or ''}")
        except (ValueError, RecursionError):
            return _Failure("passing", "Its reply is not JSON.")
        if not isinstance(dig(answer, "choices.0.message"), dict):
            text = json.dumps(answer)
            return _Failure(cause_of(500, text), f"Its reply holds no message: {text}")
        if (reason := dig(answer, "choices.0.finish_reason")) in ("abort", "error"):
            return _Failure("passing", f"It ended its reply with `{reason}`.")
        message = answer["choices"][0]["message"]
        if reason is None and not (message.get("content") or message.get("tool_calls")):
            return _Failure("passing", "Its reply is empty, and gives no reason.")
        return answer

    def _paid(self, usage: Usage) -> Usage:
        prompt, output = usage.prompt_tokens, usage.completion_tokens
        if self._prices and prompt is not None and output is not None:
            usage = replace(
                usage, cost_usd=self._prices.cost(prompt, output, usage.cached_tokens or 0)
            )
        self.purse.pay(usage.cost_usd)
        return usage

    def _pause(self, failure: _Failure, retries: int) -> None:
        if (failure.wait or 0) > _MAX_WAIT_SECONDS:
            raise Fault(
                f"The server asks for a wait of {failure.wait:.0f} s. {self._said(failure)}"
            )
        if self._refused is None and self._unwarned.acquire(blocking=False):
            log.warning(
                "The server at %s has given no reply yet (%s). Trying up to %d more times.",
                *(self.checkpoint.endpoint, self._said(failure), self._patience.retries),
            )
        own = min(_MAX_BACK_OFF_SECONDS, self._patience.first_wait_seconds * 2**retries)
        # With chance in it, so that a crowd that was turned away does not come back as one.
        if stopping.wait((failure.wait or 0) + own * random.uniform(0.5, 1)):
            raise Stopped

    def _said(self, failure: _Failure) -> str:
        escaped = r"\\*".join(map(re.escape, self._key))  # as JSON may have it
        text = re.sub(escaped, "[key]", failure.text) if self._key else failure.text
        # Some servers quote the ends of a key that they refuse.
        text = text.partition(":")[0] if failure.cause == "key" else text
        return " ".join(text.split())[:400]

    def _error(self, failure: _Failure, retries: int) -> Exception:
        checkpoint, said = self.checkpoint, self._said(failure)
        server, variable = f"The server at {checkpoint.endpoint}", checkpoint.key_variable
        match failure.cause:
            case "overflow":
                return Overflow(said)
            case "key":
                remedy = f"Check the key in {variable}" if variable else "Give a key with --key-env"
                return BadInput(f"{server} refuses access ({said}). {remedy}.")
            case "quota":
                return BadInput(f"{server} says that the quota is spent ({said}). Add credit.")
            case "address":
                return BadInput(
                    f"{server} does not know the model {checkpoint.model} or the path ({said}). "
                    "Check the checkpoint's --model, and its --endpoint, which usually ends in /v1."
                )
            case "tools":
                return ToolsRefused(f"{server} takes no tools ({said}). Use --tools text.")
            case "request":
                return Fault(f"{server} refuses the request. {said}")
        return Fault(f"{server} failed {retries + 1} times. {said}")


def _key_of(checkpoint: Checkpoint) -> str:
    if (variable := checkpoint.key_variable) is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise BadInput(
            f"{checkpoint.checkpoint} takes its key from {variable}, which is not set to one. "
            "Export it in the shell that runs taskmill."
        )
    return key


def _interruptibly(work: Callable[[Any], T], argument: Any) -> T:
    """A thread that waits for a socket cannot be stopped, so Ctrl-C leaves it behind."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work(argument))
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([result], 0.2).done:
        if stopping.is_set():
            raise Stopped
    return result.result()
