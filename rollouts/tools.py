"""The agent's tools. One definition gives a tool's description, parameters and work."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ..environments.desks import Desk, FileProblem, Ran
from ..warehouse.errors import unknown_choice
from ..warehouse.limits import MAX_PATCH_BYTES
from ..warehouse.records import ToolKind
from .shell import refusal

_READ_LINES = 200


@dataclass(frozen=True)
class Rules:
    command_seconds: float
    output_characters: int
    allowed_commands: tuple[str, ...] | None = None
    max_patch_bytes: int | None = None

    def patch_problem(self, patch: bytes) -> str | None:
        limit = min(self.max_patch_bytes or MAX_PATCH_BYTES, MAX_PATCH_BYTES)
        is_over = len(patch) > limit
        return f"The patch has {len(patch)} bytes, and the limit is {limit}." if is_over else None


@dataclass(frozen=True)
class Result:
    observation: str
    exit_code: int | None = None


class Misuse(Exception):
    """The message tells the agent what to do instead."""


@dataclass(frozen=True)
class Tool:
    name: ToolKind
    work: Callable[..., Result]
    description: str
    parameters: Mapping[str, tuple[str, str]]  # each with its JSON type and description
    required: tuple[str, ...]

    @property
    def schema(self) -> dict[str, Any]:
        each = {n: {"type": t, "description": d} for n, (t, d) in self.parameters.items()}
        parameters = {"type": "object", "properties": each, "required": list(self.required)}
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: value for name, value in arguments.items() if value is not None}
        for name, value in given.items():
            if name not in self.parameters:
                raise Misuse(unknown_choice("parameter", name, self.parameters))
            if self.parameters[name][0] == "integer":
                if not (str(value).strip().isdecimal() and len(str(value)) < 10):
                    raise Misuse(f"`{name}` must be a whole number.")
                given[name] = int(value)
            elif not isinstance(value, str):
                raise Misuse(f"`{name}` must be text.")
            elif "\0" in value or value.encode(errors="replace").decode() != value:
                raise Misuse(f"`{name}` holds a character that is not valid text.")
        if missing := [name for name in self.required if name not in given]:
            raise Misuse(f"`{self.name}` needs `{missing[0]}`.")
        return given


TOOLS: dict[str, Tool] = {}
Work = Callable[..., Result]


def _tool(
    name: ToolKind, description: str, *required: str, **parameters: tuple[str, str]
) -> Callable[[Work], Work]:
    def register(work: Work) -> Work:
        TOOLS[name] = Tool(name, work, description, parameters, required)
        return work

    return register


def use(desk: Desk, rules: Rules, name: str, arguments: Mapping[str, Any]) -> Result:
    """Raises Misuse."""
    if name not in TOOLS:
        raise Misuse(unknown_choice("tool", name, TOOLS))
    try:
        result = TOOLS[name].work(desk, rules, **TOOLS[name].checked(arguments))
    except FileProblem as problem:
        raise Misuse(f"{arguments['path']}: {problem}.") from None
    text, half = result.observation, rules.output_characters // 2
    if len(text) > rules.output_characters:
        text = f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[-half:]}"
    return Result(text, result.exit_code)


@_tool(
    "read",
    "Show a file with line numbers, or list a folder.",
    "path",
    path=("string", "Relative to the repository."),
    start=("integer", "The first line to show."),
    lines=("integer", f"How many lines to show. The default is {_READ_LINES}."),
)
def _read(desk: Desk, rules: Rules, path: str, start: int = 1, lines: int = _READ_LINES) -> Result:
    try:
        data = desk.read(path or ".")
    except FileProblem:
        if (listing := desk.run(f"ls -Ap -- {shlex.quote(path or '.')}/", 30)).status != 0:
            raise
        return Result(listing.output or "The folder is empty.")
    if b"\0" in data:
        return Result(f"A binary file of {len(data)} bytes.")
    every, start = data.splitlines(), max(1, start)
    shown, room = [], rules.output_characters - 100
    for number, line in enumerate(every[start - 1 : start - 1 + lines], start):
        text = f"{number}\t{line.decode(errors='replace')}"
        if (room := room - len(text) - 1) < 0 and shown:
            break
        shown.append(text)
    if len(shown) < len(every) or not every:
        shown.append(f"[The file has {len(every)} lines.]")
    return Result("\n".join(shown))


@_tool(
    "search",
    "Find the lines that match an extended regular expression.",
    "pattern",
    pattern=("string", "As for grep -E."),
    path=("string", "A file or folder. The default is the whole repository."),
)
def _search(desk: Desk, rules: Rules, pattern: str, path: str = ".") -> Result:
    options = ["-rnIHE", "--exclude-dir=.git", "--exclude-dir=node_modules", "-e", pattern]
    ran = desk.run(shlex.join(["grep", *options, "--", path or "."]), rules.command_seconds)
    if ran.status != 0:
        return Result("No line matches." if ran.status == 1 else _report(ran))
    lines = (line.removeprefix("./") for line in ran.output.splitlines())
    return Result("\n".join(sorted(lines, key=lambda line: line.partition(":")[0])))


@_tool(
    "edit",
    "Replace one passage of a file. Without `old`, write the whole file.",
    "path",
    "new",
    path=("string", "Relative to the repository."),
    old=("string", "The exact text to replace. It must occur once."),
    new=("string", "The text to put in."),
)
def _edit(desk: Desk, rules: Rules, path: str, new: str, old: str = "") -> Result:
    if not old:
        desk.write(path, new.encode())
        return Result(f"Wrote {path}.")
    data, before, after = desk.read(path), old.encode(), new.encode()
    # `read` does not show line ends, so the file's own are kept.
    if data.count(b"\r\n") == data.count(b"\n") > 0 and "\r" not in old + new:
        before, after = (text.replace(b"\n", b"\r\n") for text in (before, after))
    if (found := data.count(before)) != 1:
        remedy = (
            "Give more of the text around it" if found else "Read the file, and copy it exactly"
        )
        raise Misuse(f"`old` occurs {found} times in {path}, so nothing was changed. {remedy}.")
    desk.write(path, data.replace(before, after))
    return Result(f"Edited {path}.")


@_tool(
    "shell",
    "Run a command in a new shell in the repository. Only its changes to files last.",
    "command",
    command=("string", "For bash. It gets no input."),
)
def _shell(desk: Desk, rules: Rules, command: str) -> Result:
    if rules.allowed_commands is not None and (why := refusal(command, rules.allowed_commands)):
        raise Misuse(why)
    ran = desk.run(command, rules.command_seconds)
    return Result(_report(ran), ran.status)


@_tool(
    "finish",
    "End the task. The files are submitted as they stand.",
    message=("string", "What you did, or your answer."),
)
def _finish(desk: Desk, rules: Rules, message: str = "") -> Result:
    return Result("")


def _report(ran: Ran) -> str:
    ending = f"Stopped, because it {ran.ending}." if ran.ending else f"Exit status {ran.status}."
    return f"{ran.output.rstrip()}\n[{ending}]".lstrip("\n")
