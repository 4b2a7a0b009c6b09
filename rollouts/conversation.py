"""One episode's exchange with a model: its messages, its calls and its budget."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol, TypeVar, cast

from ..warehouse.records import Effort
from .client import Overflow, Reply
from .episodes import Episode, Message

N = TypeVar("N", int, float)

# Models that reason need their own thoughts back, under whichever name the server gave them.
_REASONING = ("reasoning", "reasoning_content", "reasoning_details")


class Model(Protocol):
    takes_tools: bool | None  # None until its server has shown whether it does

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] | None,
        max_tokens: int,
        reasoning: str | None = None,
        turn: int = 1,
    ) -> Reply: ...


class Conversation:
    def __init__(self, effort: Effort, episode: Episode) -> None:
        self.effort, self.episode = effort, episode

    def room(self) -> int | None:
        """The tokens that the next reply may have, or None after marking a truncation."""
        effort, episode = self.effort, self.episode
        left = effort.tokens - sum(call.completion_tokens or 0 for call in episode.calls)
        if len(episode.calls) >= effort.turns or left <= 0:
            return self.truncate("token_budget" if left <= 0 else "turn_budget")
        return min(left, effort.reply_tokens)

    def ask(self, model: Model) -> Reply | None:
        """The next reply, or None after marking the episode as truncated."""
        episode = self.episode
        if (limit := self.room()) is None:
            return None
        try:
            reply = model.complete(
                episode.messages,
                episode.tools,
                limit,
                self.effort.reasoning,
                len(episode.calls) + 1,
            )
        except Overflow:
            return self.truncate("context")
        self.add(reply)
        return reply

    def add(self, reply: Reply) -> None:
        self.episode.calls.append(reply.usage)
        thoughts = {name: said for name in _REASONING if (said := reply.message.get(name))}
        self.episode.messages.append({"role": "assistant", "content": reply.text, **thoughts})

    def truncate(self, reason: str) -> None:
        self.episode.stop_reason, self.episode.truncated = reason, True

    def add_up(self, tool_seconds: float = 0) -> None:
        episode, calls = self.episode, self.episode.calls
        episode.turns = len(calls)
        episode.prompt_tokens = _total(call.prompt_tokens for call in calls)
        episode.output_tokens = _total(call.completion_tokens for call in calls)
        episode.cost_usd = _total(call.cost_usd for call in calls)
        episode.seconds = tool_seconds + sum(call.seconds or 0 for call in calls)


def _total(values: Iterable[N | None]) -> N | None:
    every = list(values)
    return None if None in every else cast(N, sum(filter(None, every)))
