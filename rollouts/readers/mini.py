"""Trajectories of mini-swe-agent 1 and 2, and bare lists of messages."""

import re
from dataclasses import replace

from ...warehouse.records import Action
from ..replies import dig
from .conversation import Conversation, response_usage, tool_name
from .endings import end, end_unfinished, is_diff, patch_bytes
from .fields import (
    Row,
    Source,
    content,
    dollars,
    exit_code,
    objects,
    part,
    string,
    task_name,
    word,
)
from .trajectories import Trajectory

_SUBMIT = re.compile("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT|MINI_SWE_AGENT_FINAL_OUTPUT")
_SUBMIT_OUTPUT = re.compile(rf"({_SUBMIT.pattern})['\"]?[ \t]*(&&|;)")
# How its own configs have a reply mark its command.
_BLOCKS = [
    re.compile(pattern, re.DOTALL)
    for pattern in (
        r"```bash\s*\n(.*?)\n```",
        r"```mswea_bash_command\s*\n(.*?)\n```",
        r"<bash_code>(.*?)</bash_code>",
        r"<mswea_bash_command>(.*?)</mswea_bash_command>",
    )
]
_SHOWN = re.compile(r"(?s)\s*<returncode>(-?\d{1,9})</returncode>\s*(?:<output>\n?(.*)</output>)?")


def is_mini(row: Row) -> bool:
    is_named = (word(row, "trajectory_format") or "").startswith("mini-swe-agent")
    marks = {"mini_version", "exit_status", "submission"}
    info = row.get("info")
    return is_named or ("messages" in row and isinstance(info, dict) and bool(marks & set(info)))


def is_message(row: Row) -> bool:
    return ("role" in row and "content" in row) or _is_response(row)


def is_reply(message: Row) -> bool:
    return message.get("role") == "assistant" or _is_response(message)


def read_mini(row: Row, source: Source) -> list[Trajectory]:
    info = part(row, "info", required=True)
    return [_read(objects(row, "messages", required=True), info, row, source)]


def read_messages(messages: list[Row], source: Source) -> list[Trajectory]:
    last, info = messages[-1], None
    if last.get("role") == "exit":
        info = part(last, "extra")
    elif last.get("role") == "user" and len(messages) > 1:
        # Version 1 ends with the submission, as a message that no template wraps.
        said, output = content(messages[-2], "content"), content(last, "content")
        if _SUBMIT.search(said) and output.lstrip().startswith("diff --git "):
            info = {"exit_status": "Submitted", "submission": output}
    return [_read(messages, info, {}, source)]


def _read(messages: list[Row], info: Row | None, row: Row, source: Source) -> Trajectory:
    status, submission = string(info or {}, "exit_status"), string(info or {}, "submission")
    if len(messages) > 2 and status and _is_ending(messages[-1], submission):
        messages = messages[:-1]
    talk, block = Conversation(source.tools), _block(messages)
    for message in messages:
        _take(talk, message, block)
    episode, instance = talk.episode(), task_name(row, "instance_id")
    episode.cost_usd = dollars(info, "model_stats.instance_cost") or episode.cost_usd

    # After an exception, version 1 has its text where the submission would be.
    is_submitted = status.lower() == "submitted"
    patch = patch_bytes(submission) if is_submitted or is_diff(submission) else b""
    if not is_diff(submission) and not (instance and _asks_for_output(talk)):
        patch = None
    end(episode, status, patch, word(info, "exception_str") or ("" if patch else submission))
    if is_submitted and episode.actions:
        _note_submission(episode.actions, submission)
        said = next((a.thought for a in episode.actions if a.turn == talk.turn), "")
        episode.final_message = (submission.strip() if patch is None else "") or said or None
    elif info is not None:
        episode.final_message = None  # a reply that ran nothing was a mistake, and no farewell
    if info is not None and not status.strip() and not patch:
        end_unfinished(episode)
    models = [call.model for call in episode.calls if call.model]
    name = models[0] if models else None
    return Trajectory(
        "mini-swe-agent", instance or source.instance, episode, talk.prompt, name=name
    )


def _is_response(message: Row) -> bool:
    return message.get("object") == "response" and "output" in message


def _is_ending(message: Row, submission: str) -> bool:
    is_plain = message.get("role") == "user" and "extra" not in message
    return is_plain and content(message, "content") == submission


def _asks_for_output(talk: Conversation) -> bool:
    """Not if it is told to submit with a bare `echo`, which leaves its work in the tree."""
    asked = f"{talk.messages[0]['content'] if talk.messages else ''}\n{talk.prompt or ''}"
    return not _SUBMIT.search(asked) or bool(_SUBMIT_OUTPUT.search(asked))


def _block(messages: list[Row]) -> re.Pattern[str]:
    replies = [content(message, "content") for message in messages if is_reply(message)]
    return max(_BLOCKS, key=lambda block: sum(len(block.findall(text)) == 1 for text in replies))


def _take(talk: Conversation, message: Row, block: re.Pattern[str]) -> None:
    role, extra = message.get("role"), part(message, "extra")
    if is_reply(message):
        _take_reply(talk, message, block)
        _record(talk, message if _is_response(message) else extra.get("response"), extra)
    elif extra.get("interrupt_type") == "FormatError":
        # Version 2 bills a malformed reply, but leaves it out of the conversation.
        response, complaint = extra.get("response"), content(message, "content")
        said = word(extra, "model_response", "response.choices.0.message.content")
        talk.reply(said or (_response_text(response) if isinstance(response, dict) else ""))
        talk.messages.pop()
        talk.actions[-1] = replace(talk.actions[-1], observation=complaint)
        _record(talk, response, extra)
        talk.tell("user", complaint)
    elif role in ("user", "tool") or message.get("type") == "function_call_output":
        shown = content(message, "content" if role else "output")
        code, raw = exit_code(extra.get("returncode")), extra.get("raw_output")
        if not isinstance(raw, str) or extra.get("exception_info"):
            found = _SHOWN.match(shown)
            code, raw = (exit_code(int(found[1])), found[2]) if found else (code, None)
        talk.answer(word(message, "tool_call_id", "call_id"), shown, code, raw)
    elif role != "exit":
        talk.take(message)


def _take_reply(talk: Conversation, message: Row, block: re.Pattern[str]) -> None:
    if _is_response(message):
        talk.reply(_response_text(message))
        for item in objects(message, "output"):
            if item.get("type") == "function_call":
                talk.use(
                    tool_name(item, "name"), item.get("arguments"), word(item, "call_id", "id")
                )
    elif objects(message, "tool_calls"):
        talk.take(message)
    else:
        text = content(message, "content")
        if dig(message, "extra.actions") is not None:
            commands = [string(action, "command") for action in objects(message, "extra.actions")]
        else:
            commands = [found.strip() for found in block.findall(text)]
            commands = commands if len(commands) == 1 else []
        reasoning = word(message, "reasoning_content", "extra.response.choices.0.message.reasoning")
        talk.reply(text, reasoning=reasoning, thought=block.sub("", text))
        for command in commands:
            talk.use("bash", {"command": command})


def _response_text(response: Row) -> str:
    items = objects(response, "output")
    return "\n".join(content(item, "content") for item in items if item.get("type") == "message")


def _record(talk: Conversation, response: object, extra: Row) -> None:
    usage = response_usage(response)
    talk.record(replace(usage, cost_usd=dollars(extra, "cost") or usage.cost_usd))


def _note_submission(actions: list[Action], submission: str) -> None:
    """The command that submits gets no answer in the conversation."""
    for index, action in enumerate(actions):
        if action.turn == actions[-1].turn and _SUBMIT.search(action.action):
            actions[index] = replace(action, observation=action.observation or submission)
            return
