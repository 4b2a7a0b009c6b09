"""Finds the tool calls in a reply: native ones, or those that it writes out as text."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from .episodes import Message
from .replies import dig

_TAGGED = re.compile(r"(?s)<tool\s+name\s*=\s*[\"']?([\w.-]+)[\"']?\s*>(.*?)</tool>")
_TAG = re.compile(r"<(\w+)>")
# What many chat templates teach, and a server without a tool parser hands on as it is.
_HERMES = re.compile(r"(?s)<tool_call>(.*?)</tool_call>")
_FENCED = re.compile(r"(?ms)^```(?:bash|sh|shell)[ \t]*\n(.*?)\n```[ \t]*$")
_FENCE_END = re.compile(r"(?m)\n```[ \t]*$")


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict[str, Any] | None  # None if they cannot be read
    raw: str
    id: str | None = None  # of a native call

    @property
    def native(self) -> dict[str, Any]:
        """For the conversation. A server would refuse one that held arguments it cannot parse."""
        function = {"name": self.name, "arguments": "{}" if self.arguments is None else self.raw}
        return {"id": self.id, "type": "function", "function": function}


def without_thinking(text: str) -> str:
    """A server without a reasoning parser leaves the model's thoughts in its text."""
    return text.rpartition("</think>")[2].partition("<think>")[0]


def native_calls(message: Message, turn: int) -> list[ToolCall]:
    calls = message.get("tool_calls")
    return [
        _call(dig(call, "function"), str(dig(call, "id") or f"call_{turn}_{number}"))
        for number, call in enumerate(calls if isinstance(calls, list) else ())
    ]


def written_call(text: str, shell_blocks: bool = True) -> ToolCall | None:
    """The first. What follows it was written without seeing its result."""
    text = without_thinking(text)
    if tagged := _TAGGED.search(_through_last("</tool>", text)):
        arguments, rest = _parameters(tagged[2])
        if tagged[1] == "finish" and rest and not arguments:
            arguments = {"message": rest}
        elif re.search(r"</?\w+>", rest):  # an edit that lost its `old` would replace the file
            return ToolCall(tagged[1], None, tagged[2])
        return ToolCall(tagged[1], arguments, json.dumps(arguments))
    if hermes := _HERMES.search(_through_last("</tool_call>", text)):
        return _call(_parsed(hermes[1]), None)
    if shell_blocks and (fenced := _FENCED.search(_through_last(_FENCE_END, text))):
        return ToolCall("shell", {"command": fenced[1]}, json.dumps({"command": fenced[1]}))
    return None


def _through_last(end: str | re.Pattern[str], text: str) -> str:
    """Or a reply that repeats an opening by the thousand is read to its end for each."""
    return text[: max((found.end() for found in re.finditer(end, text)), default=0)]


def _parameters(body: str) -> tuple[dict[str, str], str]:
    """And the text that is in none."""
    found, rest, at = {}, [], 0
    closed = set(re.findall(r"</(\w+)>", body))
    for tag in _TAG.finditer(body):
        if tag.start() < at or (name := tag[1]) not in closed:
            continue
        if (end := body.find(f"</{name}>", tag.end())) < 0:
            closed.remove(name)
            continue
        found[name] = _value(name, body[tag.end() : end])
        rest.append(body[at : tag.start()])
        at = end + len(f"</{name}>")
    return found, "".join([*rest, body[at:]]).strip()


def _value(name: str, text: str) -> str:
    """Text that starts on the line after its tag is taken as whole lines."""
    return text.removeprefix("\n") if name in ("old", "new") else text.strip()


def _call(function: Any, id: str | None) -> ToolCall:
    given = dig(function, "arguments") or "{}"
    raw = given if isinstance(given, str) else json.dumps(given)
    arguments = _parsed(raw)
    name = str(dig(function, "name") or "unnamed")
    return ToolCall(name, arguments if isinstance(arguments, dict) else None, raw, id)


def _parsed(text: str) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None
