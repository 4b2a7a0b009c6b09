"""A stand-in for a model, which makes tool calls that were written beforehand."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ..warehouse.records import Usage
from .client import Reply
from .episodes import Message


@dataclass(frozen=True)
class Move:
    tool: str
    arguments: dict[str, Any]
    thought: str = ""


class Script:
    """Each move is taken from `moves` only once the one before has had its effect."""

    takes_tools: bool | None = True

    def __init__(self, moves: Iterator[Move]) -> None:
        self._moves = moves

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[dict[str, Any]] | None,
        max_tokens: int,
        reasoning: str | None = None,
        turn: int = 1,
    ) -> Reply:
        move = next(self._moves)
        call = {"function": {"name": move.tool, "arguments": json.dumps(move.arguments)}}
        return Reply({"content": move.thought, "tool_calls": [call]}, Usage(turn=turn))
