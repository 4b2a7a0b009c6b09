"""The agent loop: ask the model, use the tools that it calls, and go on until it finishes."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from ..environments.desks import Desk, Unreadable, git_state
from ..warehouse.limits import MAX_PATCH_BYTES
from ..warehouse.records import Action, Effort
from .client import MALFORMED, Reply, ToolsRefused
from .conversation import Conversation, Model
from .episodes import Message
from .prompts import render
from .tool_calls import ToolCall, native_calls, without_thinking, written_call
from .tools import TOOLS, Misuse, Result, Rules, use

_CUT_OFF = "Your reply was cut off at its token limit, so nothing was run. Write less at once."
_SUBJECTS = ("command", "new", "pattern", "path", "message")  # the first is a step's `action`


@dataclass(frozen=True)
class Brief:
    """All that the model learns of a task, beside its tree."""

    prompt: str
    submission: Literal["patch", "answer", "script"]
    test_command: str | None
    system: str | None = None  # ends the system prompt
    later_message: str | None = None  # from the user, after the first reply


def opening(
    brief: Brief, effort: Effort, rules: Rules, as_text: bool
) -> tuple[list[Message], list[dict[str, Any]] | None]:
    """The first messages, and the tools' schemas unless those messages describe them."""
    given = {"brief": brief, "rules": rules, "effort": effort, "tools": TOOLS.values()}
    messages = [
        {"role": "system", "content": render("system", as_text=as_text, **given)},
        {"role": "user", "content": brief.prompt},
    ]
    return messages, None if as_text else [tool.schema for tool in TOOLS.values()]


class Agent:
    def __init__(self, conversation: Conversation, desk: Desk, brief: Brief, rules: Rules) -> None:
        self._conversation, self._desk, self._brief, self._rules = conversation, desk, brief, rules
        self._episode = conversation.episode
        self._calls_natively = False
        self._unsaid = brief.later_message

    def work(self, model: Model) -> None:
        """Fills in the conversation's episode, so that a fault leaves what came before it."""
        conversation = self._conversation
        try:
            reply = self._first_reply(model)
            while reply is not None and not self.respond(reply):
                reply = conversation.ask(model)
        finally:
            conversation.add_up(self._desk.clock.seconds)
        self.submit()

    def _first_reply(self, model: Model) -> Reply | None:
        self.open(as_text := model.takes_tools is False)
        try:
            return self._conversation.ask(model)
        except ToolsRefused:
            if as_text or model.takes_tools:
                raise
            model.takes_tools = False
            return self._first_reply(model)

    def open(self, as_text: bool) -> None:
        shown = opening(self._brief, self._conversation.effort, self._rules, as_text)
        self._episode.messages, self._episode.tools = shown

    def respond(self, reply: Reply) -> bool:
        """To the conversation's last reply. Returns whether the episode is over."""
        if not (is_over := self._act_on(reply)):
            self._interrupt()
        return is_over

    def submit(self) -> None:
        episode = self._episode
        episode.branch, episode.commits, episode.tree_status = git_state(self._desk)
        episode.patch, problem = self._submission()
        episode.ruling = ("fail", problem) if problem else None

    def _interrupt(self) -> None:
        messages, text, self._unsaid = self._episode.messages, self._unsaid, None
        if text and messages[-1]["role"] == "user":  # some chat templates refuse two in a row
            messages[-1]["content"] += f"\n\n{text}"
        elif text:
            messages.append({"role": "user", "content": text})

    def _act_on(self, reply: Reply) -> bool:
        turn, messages = reply.usage.turn, self._episode.messages
        calls, is_cut = native_calls(reply.message, turn), reply.usage.finish_reason == "length"
        if is_cut:
            calls = []  # a server's parser may close the arguments of a call that was cut off
        elif calls:
            self._calls_natively = True
            messages[-1]["tool_calls"] = [call.native for call in calls]
        # Once it has called natively, a block of shell in its text is only an illustration.
        if not self._calls_natively and (
            call := written_call(reply.text, not self._answers(reply.text))
        ):
            calls = [call]
        if not calls:
            return self._hear(reply, is_cut)
        for number, call in enumerate(calls):
            is_over, observation = self._use(call, turn, "" if number else reply.text)
            if is_over:
                return True
            place = {"role": "tool", "tool_call_id": call.id} if call.id else {"role": "user"}
            messages.append({**place, "content": observation})
        return False

    def _hear(self, reply: Reply, is_cut: bool) -> bool:
        """A reply that calls no tool is the last, unless the model may not know of the tools."""
        text = without_thinking(reply.text).strip()
        if is_cut:
            response = _CUT_OFF
        elif reply.usage.finish_reason == MALFORMED:
            response = "The server could not parse your tool call, so nothing was run."
        elif text and (self._calls_natively or self._answers(text)):
            response = self._finish(text)
        elif self._calls_natively:
            response = "Your reply was empty. Call a tool."
        else:
            response = f"No tool was called. {render('text_tools', tools=TOOLS.values())}"
        self._episode.actions.append(
            Action(
                turn=reply.usage.turn,
                tool="message",
                kind="message",
                action=text,
                observation=response,
                changed=(),
            )
        )
        if response:
            self._episode.messages.append({"role": "user", "content": response})
        return not response

    def _answers(self, text: str) -> bool:
        has_line = re.search(r"(?im)^[^\w\n]*+answer\W*:", without_thinking(text))
        return self._brief.submission == "answer" and bool(has_line)

    def _use(self, call: ToolCall, turn: int, thought: str) -> tuple[bool, str]:
        arguments, is_over, is_refused = call.arguments or {}, False, False
        try:
            if call.arguments is None:
                raise Misuse("The arguments are not a JSON object, or a tag is not closed.")
            result = use(self._desk, self._rules, call.name, arguments)
            if call.name == "finish":
                result = Result(self._finish(self.last_words(arguments.get("message"), thought)))
                is_over, is_refused = not result.observation, bool(result.observation)
        except Misuse as misuse:
            result, is_refused = Result(f"Error: {misuse}"), True
        subject = next((arguments[name] for name in _SUBJECTS if name in arguments), call.raw)
        self._episode.actions.append(
            Action(
                turn=turn,
                tool=call.name,
                kind=TOOLS[call.name].name if call.name in TOOLS else "other",
                action=str(subject),
                observation=result.observation,
                thought=thought,
                arguments=call.raw,
                paths=(str(arguments["path"]),) if arguments.get("path") else (),
                changed=self._desk.changes() if call.name in ("edit", "shell") else (),
                exit_code=result.exit_code,
                refused=is_refused,
            )
        )
        return is_over, result.observation

    def last_words(self, message: str | None, thought: str) -> str:
        """An answer counts whether it is in the call or in the text beside it."""
        beside = without_thinking(thought).strip()
        if message and self._answers(beside) and not self._answers(message):
            return f"{message}\n\n{beside}"
        return message or beside

    def _finish(self, message: str) -> str:
        """Returns why the episode cannot end yet, if it cannot."""
        self._episode.final_message = message
        if self._unsaid:
            return "The task has not ended, because there is a new message. Read it, and go on."
        if self._rules.max_patch_bytes is not None and (problem := self._submission()[1]):
            return f"{problem} Mend that, and finish again."
        self._episode.stop_reason = "finished"
        return ""

    def _submission(self) -> tuple[bytes, str | None]:
        try:
            patch = self._desk.patch()
        except Unreadable as error:
            return b"", f"The changes cannot be read from the tree. {error}."
        return patch if len(patch) <= MAX_PATCH_BYTES else b"", self._rules.patch_problem(patch)
