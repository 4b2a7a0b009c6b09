"""The programs that a shell command line starts, through whatever wraps them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice, pairwise, takewhile

from .shell_syntax import ASSIGNMENT, UNKNOWN, Command, Expanded, locate, split

SHELLS = ("sh", "bash", "zsh", "dash", "ksh")
HARMLESS = frozenset(
    {"", ":", "[", "test", "true", "false", "echo", "printf", "cd", "pushd", "popd", "pwd", "exit"}
    | {"export", "unset", "set", "local", "read", "shift", "break", "continue", "return", "wait"}
)

_MAX_DEPTH, _MAX_COMMANDS = 12, 2000
# Each runs the rest of its words. These are its options that take a value.
_WRAPPERS = {
    "builtin": "",
    "bundle exec": "",
    "command": "",
    "conda run": "-n --name -p --prefix",
    "coverage run": "--source --rcfile --include --omit",
    "env": "-u --unset -C --chdir",
    "exec": "-a",
    "hatch run": "",
    "nice": "-n",
    "nohup": "",
    "npx": "-p --package",
    "pdm run": "",
    "pipenv run": "",
    "pnpm exec": "",
    "poetry run": "",
    "setsid": "",
    "stdbuf": "-i -o -e",
    "sudo": "-u --user -g --group",
    "time": "-f -o",
    "timeout": "-s --signal -k --kill-after",
    "uv run": "-p --python --with --extra --group --project --directory --package",
    "uvx": "-p --python --with --from",
    "watch": "-n",
    "xargs": "-a -d -E -I -L -n -P -s --max-args --max-procs",
    "xvfb-run": "-s -n",
}
_FIND_RUNS = ("-exec", "-execdir", "-ok", "-okdir")


def parse(line: str, folder: str = ".") -> list[Command]:
    """The simple commands in order, each wrapper before what it runs. Never raises."""
    return unwrap(split(line, folder)[0])


def unwrap(commands: Sequence[Command]) -> list[Command]:
    found = list(islice(_unwrap(commands, 0), _MAX_COMMANDS + 1))
    return found if len(found) <= _MAX_COMMANDS else [*found, _unreadable()]


def refusal(command: str, allowed: Collection[str]) -> str | None:
    """Why the line may not be run, in a sentence for the agent, or None if it may."""
    for part in parse(command):
        if part.unreadable:
            return "This command could not be parsed, so it is not known which programs it runs."
        if isinstance(part.program, Expanded) or part.program == "eval":
            return f"It is not known what `{part.program[:80]}` would run, so name the program."
        if "PATH" in _variables_set(part):
            return "`PATH` may not be changed, because it decides which program a name stands for."
        if not (part.module or part.program in HARMLESS or part.program in allowed):
            choices = ", ".join(sorted(allowed)) or "none"
            return f"`{part.program[:80]}` is not one of the allowed programs ({choices})."
    return None


def operands(words: Sequence[str], valued: str = "") -> list[str]:
    """The words that are neither options nor the values of the options in `valued`."""
    found: list[str] = []
    rest, takes_value = iter(words), valued.split()
    for word in rest:
        if word == "--":
            found += rest
        elif not word.startswith("-"):
            found.append(word)
        elif _awaits_value(word, takes_value):
            next(rest, None)
    return found


def has_option(words: Sequence[str], options: str) -> bool:
    """Whether one is given: alone, with `=` and a value, or in a cluster such as `-rn`."""
    given = (name for word in words for name in (word.partition("=")[0], *_cluster(word)))
    return not set(options.split()).isdisjoint(given)


def option_values(words: Sequence[str], option: str) -> list[str]:
    joined = [word.partition("=")[2] for word in words if word.startswith(f"{option}=")]
    return [*joined, *(value for word, value in pairwise(words) if word == option)]


def after_options(words: Sequence[str], valued: str = "") -> list[str]:
    """The words from the first operand on."""
    at, takes_value = 0, valued.split()
    while at < len(words) and words[at].startswith("-") and words[at] != "-":
        at += 1 + (words[at] in takes_value)
    return list(words[at:])


def interpreted(command: Command) -> tuple[str, list[str]]:
    """How Python or a shell is given its code ("c", "m", "file" or "stdin"), and the words then."""
    python = command.name == "python"
    rest = after_options(command.arguments, "-W -X" if python else "-o -O -eo -euo -euxo")
    for option in command.words[1 : len(command.words) - len(rest)]:
        if python and option.startswith("-m") and option != "-m":
            return "m", [option[2:], *command.words[command.words.index(option) + 1 :]]
        if option.startswith("-") and option[1:].isalpha() and rest:
            if python and option[-1] in "cm":
                return option[-1], rest
            if not python and "c" in option:
                return "c", rest
    return ("file", rest) if rest and rest[0] != "-" else ("stdin", rest[1:])


def _variables_set(command: Command) -> list[str]:
    if command.program in ("read", "unset"):
        return [*command.assigns, *command.arguments]
    printed = option_values(command.arguments, "-v") if command.program == "printf" else []
    return [*command.assigns, *printed]


def _cluster(word: str) -> list[str]:
    is_cluster = word.startswith("-") and word[1:].isalpha()
    return [f"-{letter}" for letter in word[1:]] if is_cluster else []


def _awaits_value(word: str, valued: Collection[str]) -> bool:
    """In a cluster, the first option that takes a value takes the letters after it."""
    *before, last = _cluster(word) or [word]
    return word in valued or (last in valued and not any(option in valued for option in before))


def _unreadable() -> Command:
    return Command([Expanded(UNKNOWN)], unreadable=True)


def _unwrap(commands: Sequence[Command], depth: int) -> Iterator[Command]:
    if commands and depth > _MAX_DEPTH:
        yield _unreadable()
        return
    for command in commands:
        inner = _wrapped(command)
        yield replace(command, wraps=command.name != "find") if inner else command
        yield from _unwrap(inner, depth + 1)


def _wrapped(command: Command) -> list[Command]:
    def runs(words: list[str], module: bool = False) -> list[Command]:
        return [replace(command, words=words, writes=[], module=module)] if words else []

    name, words = command.name, command.arguments
    if name == "python":
        how, rest = interpreted(command)
        return runs(rest, module=True) if how == "m" else []
    if name in SHELLS or name == "eval":
        return _inline(command)
    if name == "find":
        starts = [at + 1 for at, word in enumerate(words) if word in _FIND_RUNS]
        if len(starts) > _MAX_DEPTH:
            return [_unreadable()]
        inner = (list(takewhile(lambda w: w not in (";", "+"), words[at:])) for at in starts)
        return [replace(command, words=w, writes=[], source=command) for w in inner if w]
    if words and f"{name} {words[0]}" in _WRAPPERS:
        name, words = f"{name} {words[0]}", words[1:]
    if name not in _WRAPPERS or (name == "command" and words[:1] in (["-v"], ["-V"])):
        return []
    rest = after_options(words, _WRAPPERS[name])
    options = words[: len(words) - len(rest)]
    if name == "env" and any(option.startswith(("-S", "--split")) for option in options):
        return [_unreadable()]
    assigned = list(takewhile(ASSIGNMENT.match, rest))
    command = replace(command, assigns=[word.partition("=")[0] for word in assigned])
    if name == "env" and "-C" in options[:-1]:
        command.folder = locate(command.folder, options[options.index("-C") + 1])
    if name == "coverage run":
        return runs(["python", *["-m"] * ("-m" in options), *rest], module=True)
    return runs(rest[len(assigned) + (name == "timeout") :])


def _inline(command: Command) -> list[Command]:
    """The code that a shell is handed as text."""
    how, rest = ("c", command.arguments) if command.name == "eval" else interpreted(command)
    if how == "file" or (how == "stdin" and command.input is None and not command.source):
        return []
    given = rest if command.name == "eval" else rest[:1] if how == "c" else [command.input]
    inner = split(" ".join(word or "" for word in given), command.folder)[0]
    unknown = [word for word in given if word is None or isinstance(word, Expanded)]
    return [*inner, *(Command([Expanded(word or "its input")]) for word in unknown[:1])]
