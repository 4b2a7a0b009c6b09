"""For a trainer that runs the conversation itself, and has sent only its tool calls as steps."""

import json
from collections.abc import Sequence
from dataclasses import replace

from ...rollouts.client import Reply
from ...rollouts.episodes import Message
from ...rollouts.tool_calls import ToolCall, native_calls
from ...warehouse.records import Action, Usage


def in_their_turns(actions: Sequence[Action], messages: Sequence[Message]) -> list[Action]:
    """Each action with the turn of the reply that called it, and with what that reply said.

    The trainer may have answered some calls itself, so those are passed over.
    """
    replies = [message for message in messages if message.get("role") == "assistant"]
    placed: list[Action] = []
    for turn, message in enumerate(replies, 1):
        thought = Reply(message, Usage(turn=turn)).text
        for call in native_calls(message, turn):
            if len(placed) < len(actions) and _is_of(action := actions[len(placed)], call):
                placed.append(replace(action, turn=turn, thought=thought))
                thought = ""
    return placed + [replace(action, turn=len(replies)) for action in actions[len(placed) :]]


def _is_of(action: Action, call: ToolCall) -> bool:
    given = {name: value for name, value in (call.arguments or {}).items() if value is not None}
    try:
        return action.tool == call.name and json.loads(action.arguments or "{}") == given
    except (ValueError, RecursionError):
        return False
