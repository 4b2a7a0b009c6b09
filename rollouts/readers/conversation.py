"""Builds an episode's actions, messages and calls as a reader goes through a run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...warehouse.records import Action, Usage
from ..episodes import Episode, Message
from ..replies import count, dig, read_usage
from .fields import Row, choice, content, objects, word, wrong
from .tools import as_json, tool_action


class Conversation:
    def __init__(self, tools: Mapping[str, str]) -> None:
        self.tools = tools
        self.turn = 0
        self.actions: list[Action] = []
        self.messages: list[Message] = []
        self.calls: dict[int, Usage] = {}
        self._asked: list[str] = []
        self._reply: Message = {}
        self._thought: str | None = None  # until the reply's first action takes it
        self._waiting: list[tuple[str | None, int]] = []  # a call's id, and its action's index

    @property
    def prompt(self) -> str | None:
        """All that the user said before the first reply."""
        return "\n\n".join(self._asked) or None

    def tell(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})
        if role == "user" and not self.turn:
            self._asked.append(text)

    def reply(self, text: str, *, reasoning: str | None = None, thought: str | None = None) -> None:
        """It counts as a `message` action, unless it goes on to use a tool."""
        self.turn += 1
        self._reply = {"role": "assistant", "content": text}
        self._reply |= {"reasoning_content": reasoning} if reasoning else {}
        self._thought, self._waiting = text if thought is None else thought, []
        self.messages.append(self._reply)
        self.actions.append(Action(turn=self.turn, tool="message", kind="message", action=text))

    def record(self, usage: Usage) -> None:
        usage = replace(usage, turn=self.turn, cost_usd=usage.cost_usd or None)
        if not usage.prompt_tokens and not usage.completion_tokens:
            unknown = ("prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens")
            usage = replace(usage, **dict.fromkeys(unknown))
        if replace(usage, model=None) != Usage(turn=self.turn):
            self.calls.setdefault(self.turn, usage)

    def use(self, tool: str, arguments: Any, call_id: str | None = None, **known: Any) -> None:
        """Without an id, the call is part of the reply's text."""
        action = tool_action(self.turn, tool, arguments, self.tools)
        if self._thought is not None:
            self.actions.pop()
            action, self._thought = replace(action, thought=self._thought.strip()), None
        self._waiting.append((call_id, len(self.actions)))
        self.actions.append(replace(action, **known))
        if call_id:
            given = arguments if isinstance(arguments, str) else as_json(arguments or {})
            call = {"name": tool, "arguments": given}
            calls = self._reply.setdefault("tool_calls", [])
            calls.append({"id": call_id, "type": "function", "function": call})

    def observe(self, call_id: str | None, output: str, exit_code: int | None = None) -> bool:
        """Gives the output to its action, if that still waits for one."""
        found = next((entry for entry in self._waiting if entry[0] == call_id), None)
        if found:
            self._waiting.remove(found)
            action = self.actions[found[1]]
            self.actions[found[1]] = replace(action, observation=output, exit_code=exit_code)
        return bool(found)

    def answer(
        self, call_id: str | None, shown: str, exit_code: int | None = None, raw: str | None = None
    ) -> None:
        """An observation that the model was shown, perhaps inside a template."""
        if self.observe(call_id, shown if raw is None else raw, exit_code) and call_id:
            self.messages.append({"role": "tool", "tool_call_id": call_id, "content": shown})
        else:
            self.tell("user", shown)

    def take(self, message: Row) -> None:
        """A message that is in OpenAI's chat form already."""
        role = choice(message, "role", "system", "developer", "user", "assistant", "tool")
        text = content(message, "content")
        if role == "assistant":
            self.reply(text, reasoning=word(message, "reasoning_content", "reasoning"))
            for call in objects(message, "tool_calls"):
                call_id = word(call, "id") or f"call_{self.turn}_{len(self._waiting)}"
                self.use(tool_name(call, "function.name"), dig(call, "function.arguments"), call_id)
        elif role == "tool":
            self.answer(word(message, "tool_call_id", "tool_call_ids.0"), text)
        else:
            self.tell("user" if role == "user" else "system", text)

    def episode(self) -> Episode:
        def total(name: str) -> Any:
            values = [getattr(call, name) for call in self.calls.values()]
            return sum(values) if len(values) == self.turn > 0 and None not in values else None

        last = self.actions[-1] if self.actions else None
        is_closing = last is not None and last.kind in ("finish", "message")
        return Episode(
            actions=self.actions,
            calls=list(self.calls.values()),
            messages=self.messages,
            final_message=(last.action or last.thought or None) if last and is_closing else None,
            turns=self.turn,
            prompt_tokens=count(total("prompt_tokens")),
            output_tokens=count(total("completion_tokens")),
            cost_usd=total("cost_usd"),
        )


def tool_name(call: Row, place: str) -> str:
    if not (name := word(call, place)):
        raise wrong(place, dig(call, place), "a tool's name")
    return name


def response_usage(response: Any) -> Usage:
    """Of a chat completion, or of a reply from the Responses API."""
    usage = read_usage(response, 0)
    if usage.prompt_tokens is not None or dig(response, "usage.input_tokens") is None:
        return usage
    return replace(
        usage,
        prompt_tokens=count(dig(response, "usage.input_tokens")),
        completion_tokens=count(dig(response, "usage.output_tokens")),
        cached_tokens=count(dig(response, "usage.input_tokens_details.cached_tokens")),
        reasoning_tokens=count(dig(response, "usage.output_tokens_details.reasoning_tokens")),
    )


def tool_definitions(value: Any) -> list[Row] | None:
    """Only those in OpenAI's form. Others are a harness's own objects, with its settings."""
    is_plain = isinstance(value, list) and all(word(tool, "function.name") for tool in value)
    return value if is_plain and value else None
