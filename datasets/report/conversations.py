"""A rollout's messages, or else its steps, as the entries that the page shows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .cleaning import Cleaner

Entry = dict[str, Any]

_MOST_ENTRIES = 400
# A long conversation keeps all its turns, and less of each.
_CHARACTERS, _LEAST_OF_ONE, _MOST_OF_ONE = 240_000, 600, 12_000


def conversation(
    messages: str | None, steps: Sequence[Mapping[str, Any]], cleaner: Cleaner
) -> list[Entry]:
    entries = list(map(_message, json.loads(messages))) if messages else list(_of_steps(steps))
    if (extra := len(entries) - _MOST_ENTRIES) > 0:
        half = _MOST_ENTRIES // 2
        gap = {"role": "gap", "text": f"{extra} messages are left out here."}
        entries = [*entries[:half], gap, *entries[-half:]]
    most = min(_MOST_OF_ONE, max(_LEAST_OF_ONE, _CHARACTERS // max(1, len(entries))))
    return cleaner.value(entries, most)


def _message(message: Mapping[str, Any]) -> Entry:
    calls = message.get("tool_calls")
    return {
        "role": _text(message.get("role")),
        "text": _text(message.get("content")) or None,
        "reasoning": _text(message.get("reasoning_content") or message.get("reasoning")) or None,
        "calls": [_call(call) for call in calls] if isinstance(calls, list) else None,
    }


def _call(call: Any) -> Entry:
    function = call.get("function", call) if isinstance(call, dict) else call
    if not isinstance(function, dict):
        return {"tool": "", "arguments": _arguments(function)}
    return {"tool": _text(function.get("name")), "arguments": _arguments(function.get("arguments"))}


def _arguments(given: Any) -> list[tuple[str, str]]:
    """Each by itself, so that code is read with its line breaks and not as JSON."""
    if isinstance(given, str):
        try:
            parsed = json.loads(given)
        except (ValueError, RecursionError):
            parsed = None
        given = parsed if isinstance(parsed, dict) else given
    if isinstance(given, dict):
        return [(name, v if isinstance(v, str) else _json(v)) for name, v in given.items()]
    return [("", _text(given))] if given else []


def _of_steps(steps: Sequence[Mapping[str, Any]]) -> Iterator[Entry]:
    for step in steps:
        said = {"role": "assistant", "step": step["step"], "label": step["label"]}
        if step["kind"] == "message":
            yield said | {"text": step["action"]}
        else:
            given = _arguments(step["arguments"]) or [("", step["action"])]
            call = {"tool": step["tool"], "arguments": given}
            yield said | {"text": step["thought"] or None, "calls": [call]}
        if step["observation"] or step["exit_code"]:
            yield {"role": "tool", "text": step["observation"], "exit_code": step["exit_code"]}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(map(_text, content))
    if isinstance(content, dict) and "type" in content:  # a part, which may be an image
        return _text(content["text"]) if "text" in content else f"[{content['type']}]"
    return content if isinstance(content, str) else "" if content is None else _json(content)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
