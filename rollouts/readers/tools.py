"""Turns a call of any harness's tool into an action."""

import json
import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, cast

from ...warehouse.records.rollouts import Action, ToolKind
from .fields import Row, word

# In lower case. An `editor` reads or edits, as its sub-command says.
_NAMES = {
    "shell": "shell bash run execute_bash terminal bash_command exec_command shell_command "
    "local_shell container.exec write_stdin run_shell_command",
    "read": "read open goto scroll_up scroll_down filemap view_image read_file read_many_files "
    "notebookread ls list_dir list_directory",
    "search": "search grep glob find_file search_dir search_file grep_files grep_search "
    "search_file_content",
    "edit": "edit write create insert append multiedit notebookedit apply_patch write_file "
    "edit_file replace",
    "editor": "str_replace_editor str_replace_based_edit_tool file_editor planning_file_editor",
    "plan": "think task_tracker task_tracking todowrite todoread taskcreate taskupdate "
    "enterplanmode exitplanmode update_plan write_todos",
    "finish": "finish submit exit_forfeit mark_task_complete complete_task",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

_PATHS = ("path", "file_path", "absolute_path", "notebook_path", "filename", "file", "dir_path")
# The arguments that may hold the text of each kind of action.
_TEXTS = {
    "shell": ("command", "cmd", "keystrokes", "chars"),
    "read": (),
    "search": ("pattern", "search_term", "query", "regex", "file_name"),
    "edit": (
        *("file_text", "new_str", "new_string", "insert_text", "new_source", "replacement_text"),
        *("replace", "new", "content", "text", "patch", "input"),
    ),
    "plan": ("thought", "plan"),
    "finish": ("message", "final_thought", "answer", "result", "summary"),
    "message": ("message", "content", "text"),
}
_PATCHED = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*\S)")


def as_json(arguments: Any) -> str:
    return json.dumps(arguments, ensure_ascii=False, default=str)


def parsed(arguments: Any) -> Any:
    """What a model wrote need not be JSON, and is then kept as it is."""
    with suppress(ValueError, TypeError):
        return json.loads(arguments, strict=False)
    return arguments


def tool_action(turn: int, tool: str, arguments: Any, tools: Mapping[str, str]) -> Action:
    arguments = parsed(arguments)
    is_free_text = isinstance(arguments, str) and not arguments.lstrip().startswith("{")
    named: Row = arguments if isinstance(arguments, dict) else {}
    kind = tools.get(tool) or KINDS.get(tool.lower(), "other")
    if kind == "editor":
        kind = "read" if named.get("command") == "view" else "edit"
    paths = () if kind == "shell" else _paths(named)
    text = str(arguments) if is_free_text else _text(kind, named, paths)
    if kind == "edit" and not paths:
        paths = tuple(dict.fromkeys(_PATCHED.findall(text)))
    return Action(
        turn=turn,
        tool=tool,
        kind=cast(ToolKind, kind),
        action=text,
        arguments=None if arguments is None else as_json(arguments),
        paths=paths,
    )


def _paths(named: Row) -> tuple[str, ...]:
    several = named.get("paths")
    found = [word(named, *_PATHS, "dir"), *(several if isinstance(several, list) else ())]
    return tuple(path for path in found if isinstance(path, str))


def _text(kind: str, named: Row, paths: tuple[str, ...]) -> str:
    if kind == "shell" and isinstance(argv := named.get("command"), list):
        words = list(map(str, argv))
        return words[2] if words[1:-1] in (["-c"], ["-lc"]) else shlex.join(words)
    if kind == "edit" and isinstance(edits := named.get("edits"), list):
        return "\n".join(word(edit, *_TEXTS["edit"]) or "" for edit in edits)
    for name in _TEXTS.get(kind, ()):
        if isinstance(text := named.get(name), str) and text:
            return text.removesuffix("\n") if name == "keystrokes" else text
    if kind in ("read", "search") and paths:
        return " ".join(paths)
    if kind in ("edit", "finish") or not named:
        return ""
    # A user's own tool has names of its own for its arguments.
    texts = [value for value in named.values() if isinstance(value, str)]
    if len(texts) == 1:
        return texts[0]
    return "" if kind == "shell" else as_json(named)
