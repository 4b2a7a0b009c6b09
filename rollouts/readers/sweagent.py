"""SWE-agent's `.traj` files, from before and after its version 1."""

import posixpath
import re
import shlex
from dataclasses import replace
from typing import Any

from ..replies import dig
from .conversation import Conversation
from .endings import end, end_unfinished, is_diff, patch_bytes
from .fields import Row, Source, content, dollars, is_instance, objects, part, string, tokens, word
from .tools import parsed
from .trajectories import Trajectory

# Its tools are shell commands. These are their arguments in order, where a step has only text.
_SIGNATURES = {
    "open": ("path", "line_number"),
    "goto": ("line_number",),
    "scroll_up": (),
    "scroll_down": (),
    "set_cursors": ("start_line", "end_line"),
    "create": ("filename",),
    "edit": ("search", "replace", "replace-all"),
    "insert": ("text", "line"),
    "append": ("text",),
    "find_file": ("file_name", "dir"),
    "search_dir": ("search_term", "dir"),
    "search_file": ("search_term", "file"),
    "filemap": ("file_path",),
    "view_image": ("path",),
    "str_replace_editor": ("command", "path"),
    "submit": (),
    "exit_forfeit": (),
}
_ON_OPEN_FILE = {"edit", "insert", "append", "goto", "scroll_up", "scroll_down", "search_file"}
_BLOCK = re.compile(r"(?s)(?:edit|insert|append)\b[^\n'\"]*\n(.*?)\n?end_of_\w+\s*$")


def is_swe_agent(row: Row) -> bool:
    return "trajectory" in row and ("environment" in row or {"history", "info"} <= row.keys())


def read_swe_agent(row: Row, source: Source) -> list[Trajectory]:
    info, history = part(row, "info"), objects(row, "history")
    chat, talk = Conversation(source.tools), Conversation(source.tools)
    for message in history:
        if not message.get("is_demo") and not _is_harness_exit(message):
            chat.take(message)
    calls = {word(message, "action"): dig(message, "tool_calls.0.function") for message in history}
    # Unlike the history, the steps include the replies that were refused.
    for step in objects(row, "trajectory", required=True):
        if not _is_harness_exit(step):
            _take(talk, step, calls.get(word(step, "action")))
    episode = replace(
        talk.episode(),
        messages=chat.messages,
        cost_usd=dollars(info, "model_stats.instance_cost"),
        prompt_tokens=tokens(info, "model_stats.tokens_sent"),
        output_tokens=tokens(info, "model_stats.tokens_received"),
    )
    status, submission = string(info, "exit_status"), string(info, "submission")
    is_answer = bool(submission.strip()) and not is_diff(submission)  # a flag that it captured
    end(episode, status, None if is_answer else patch_bytes(submission))
    if is_answer:
        episode.final_message = submission.strip()
    elif not status.strip() and not episode.patch:
        end_unfinished(episode)
    # A file that was renamed still has its problem's id among the settings.
    given = word(parsed(row.get("replay_config")), "problem_statement.id") or ""
    name = word(row, "instance_id") or (given if is_instance(given) else source.instance)
    return [Trajectory("swe-agent", name or source.stem, episode, chat.prompt)]


def _is_harness_exit(step: Row) -> bool:
    """The harness writes its reason for stopping as though the model had said it."""
    is_idle = (word(step, "action") or "exit_").startswith("exit_")
    return is_idle and (word(step, "thought") or "").startswith(("Exit due to", "Exiting due to"))


def _take(talk: Conversation, step: Row, call: Any) -> None:
    command, output = string(step, "action").strip(), content(step, "observation")
    talk.reply(content(step, "response"), thought=content(step, "thought"))
    is_refused = "extra_info" in step and step.get("execution_time") == 0 and not output
    if not command or is_refused:
        return
    first = command.split()[0]
    if word(call, "name") == first != "bash":
        tool, arguments = first, call.get("arguments")
    elif first in _SIGNATURES or first in talk.tools.keys() - {"bash"}:
        tool, arguments = first, _arguments(first, command)
    else:
        tool, arguments = "bash", {"command": command}
    talk.use(tool, arguments, observation=output)
    action, state = talk.actions[-1], parsed(step.get("state"))
    opened = word(state, "open_file")
    if action.kind == "shell":
        talk.actions[-1] = replace(action, action=command)
    elif tool in _ON_OPEN_FILE and not action.paths and opened and opened != "n/a":
        path = posixpath.join(word(state, "working_dir") or "", opened)
        text = path if action.kind == "read" else action.action
        talk.actions[-1] = replace(action, action=text, paths=(path,))


def _arguments(tool: str, command: str) -> Row | str:
    rest = command.removeprefix(tool).strip()
    if block := _BLOCK.match(command):
        return {"text": block[1]}
    try:
        words = shlex.split(rest)
    except ValueError:
        return rest
    if tool not in _SIGNATURES:
        return rest
    names = _SIGNATURES[tool]
    named, options = dict(zip(names, words, strict=False)), iter(words[len(names) :])
    return named | {name[2:]: next(options, "") for name in options if name.startswith("--")}
