"""Transcripts in one shape, whichever server, harness or trainer wrote them."""

import json
from dataclasses import dataclass
from typing import Any

from ...rollouts.episodes import Message
from ...rollouts.replies import dig

BAD_ARGUMENTS = "the arguments of a tool call are not a JSON object"


@dataclass(frozen=True)
class Chat:
    # As in OpenAI's chat completions, with thoughts in `reasoning_content`. Every call has an id.
    messages: list[Message]
    tools: list[dict[str, Any]] | None

    @staticmethod
    def parse(messages: str, tools: str | None) -> "Chat":
        return Chat(_regular(_parsed(messages)), _parsed(tools or "null") or None)

    @property
    def replies(self) -> list[int]:
        """The places of the model's messages."""
        return [at for at, message in enumerate(self.messages) if message["role"] == "assistant"]

    def for_template(self) -> list[Message] | None:
        """Up to the last reply, with arguments as objects. None if a call's are not one."""
        made = []
        for message in self.messages[: self.replies[-1] + 1]:
            calls = [
                {**call, "function": {**call["function"], "arguments": arguments_of(call)}}
                for call in message.get("tool_calls", ())
            ]
            if any(call["function"]["arguments"] is None for call in calls):
                return None
            made.append({**message, "tool_calls": calls} if calls else message)
        return made


def arguments_of(call: dict[str, Any]) -> dict[str, Any] | None:
    try:
        arguments = _parsed(call["function"]["arguments"], parse_int=_small)
        json.dumps(arguments, allow_nan=False)
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _small(digits: str) -> int:
    """`datasets` cannot read a larger one back."""
    if abs(number := int(digits)) >= 2**63:
        raise ValueError(digits)
    return number


def _parsed(text: str, **hooks: Any) -> Any:
    """A model can write half of a surrogate pair, which no tokeniser and no Parquet file takes."""
    value = json.loads(text, **hooks)
    if "\\ud" not in text.lower():
        return value
    return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


def _regular(messages: list[Message]) -> list[Message]:
    """Some trainers give calls no ids, and answer them in order."""
    made, waiting = [], list[str]()
    for at, message in enumerate(messages):
        role = str(message.get("role") or "user")
        new: Message = {"role": role, "content": _text(message.get("content"))}
        if role == "assistant":
            if thoughts := _text(message.get("reasoning_content") or message.get("reasoning")):
                new["reasoning_content"] = thoughts
            if isinstance(calls := message.get("tool_calls"), list) and calls:
                new["tool_calls"] = [_call(call, f"call_{at}_{n}") for n, call in enumerate(calls)]
            waiting = [call["id"] for call in new.get("tool_calls", ())]
        elif role == "tool":
            if answered := message.get("tool_call_id") or next(iter(waiting), None):
                new["tool_call_id"] = str(answered)
                waiting = [name for name in waiting if name != str(answered)]
            if message.get("name"):
                new["name"] = str(message["name"])
        made.append(new)
    return made


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(
            _text(part.get("text") if isinstance(part, dict) else part) for part in content
        )
    return content if isinstance(content, str) else "" if content is None else json.dumps(content)


def _call(call: Any, default_id: str) -> dict[str, Any]:
    given = dig(call, "function.arguments") or "{}"
    function = {
        "name": str(dig(call, "function.name") or "unnamed"),
        "arguments": given if isinstance(given, str) else json.dumps(given),
    }
    return {"id": str(dig(call, "id") or default_id), "type": "function", "function": function}
