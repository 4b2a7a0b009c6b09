"""What each step runs, reads and writes, following the scripts that earlier steps wrote."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import takewhile

from ..warehouse.records import Action
from .python_scripts import python_commands
from .shell import SHELLS, after_options, has_option, interpreted, operands, parse, unwrap
from .shell_syntax import UNKNOWN, Command, locate, split


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


SEARCHERS = word_set("grep egrep fgrep zgrep rg ag ack")
LISTERS = word_set("ls tree find fd du stat file wc")
VIEWERS = word_set(
    "cat tac head tail less more nl bat diff cmp strings xxd od hexdump zcat base64 sort uniq cut "
    "unzip tar zipinfo"
)
_COPIERS = word_set("cp mv rsync install ln")
_FILTERS = word_set("sed awk gawk perl jq")  # the first operand is code
_SEARCH_VALUES = (
    "-e --regexp -f -A -B -C -m -g --glob -t --type --include --exclude --exclude-dir --max-count "
    "--context --after-context --before-context --max-depth --type-not --iglob"
)
_ROOT = re.compile(r"(/tmp/sandbox/repo|/testbed|/app|/repo|/workspace)(/|$)")
_URL = re.compile(r"https?://[^\s\"'\\<>)]+")
_MAX_DEPTH, _MAX_SCRIPTS = 3, 50


@dataclass(frozen=True)
class Effect:
    """One command. Its paths are absolute, or lead from where the episode began."""

    command: Command
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    content: str | None = None  # what it writes, or the patch that it applies, where that is known
    script: str | None = None  # the file that it runs
    code: str | None = None  # the text that it runs, where that is known
    inner: tuple["Effect", ...] = ()  # what that code does

    def walk(self) -> Iterator["Effect"]:
        yield self
        for effect in self.inner:
            yield from effect.walk()


def trace(actions: Sequence[Action], *, lasting_shell: bool = False) -> list[list[Effect]]:
    """The effects of each step. Only in some harnesses does a `cd` outlast its step."""
    files, folder, found = _Files(), ".", list[list[Effect]]()
    for action in actions:
        files.followed = 0
        if action.kind == "shell":
            commands, after = split(action.action, folder)
            found.append([files.effect(command) for command in unwrap(commands)])
            folder = after if lasting_shell else "."
        else:
            found.append(files.tool(action, folder))
    return found


def in_repository(path: str) -> str:
    """Without the repository's folder, where that is one that harnesses use."""
    return (path[root.end() :] or ".") if (root := _ROOT.match(path)) else path


def is_scratch(path: str) -> bool:
    return bool(re.match(r"(/var)?/tmp(/|$)|/dev/|\$\{?TMP|\$\(mktemp", in_repository(path)))


def git_call(command: Command) -> tuple[str, list[str], str]:
    """The subcommand, its arguments and the folder that it works in. Empty for other programs."""
    if command.name != "git":
        return "", [], command.folder
    rest = after_options(command.arguments, "-C -c --git-dir --work-tree")
    options = command.words[: len(command.words) - len(rest)]
    folder = options[options.index("-C") + 1] if "-C" in options[:-1] else "."
    return (rest[0] if rest else ""), rest[1:], locate(command.folder, folder)


class _Files:
    """The text of the files that the agent has written."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        self.followed = 0

    def tool(self, action: Action, folder: str) -> list[Effect]:
        paths = [locate(folder, path) for path in action.paths]
        if action.kind == "edit":
            for path in map(in_repository, paths):
                self.texts[path] = _edited(self.texts.get(path, ""), action)
            return [Effect(Command(), writes=tuple(paths), content=action.action)]
        if action.kind == "read":
            # Such a tool lists a folder, which is known only by having no extension.
            paths = paths or [action.action]
            shows = any(re.search(r"[^/]\.[a-zA-Z]\w*$", path) for path in paths)
            return [self.effect(Command(["cat" if shows else "ls", "--", *paths]))]
        if action.kind == "search" and paths:
            by_name = re.search("find|glob|list|^ls$", action.tool, re.I)
            words = ["find", *paths, "-name"] if by_name else ["grep", "-r", *paths, "-e"]
            return [self.effect(Command([*words, action.action]))]
        if action.kind == "other" and re.search("python|jupyter", action.tool, re.I):
            return [self.effect(Command(["python", "-c", action.action], folder=folder))]
        return []

    def effect(self, command: Command, depth: int = 0) -> Effect:
        read, written = ([], []) if command.wraps else (_read(command), _written(command))
        reads = tuple(locate(command.folder, path) for path in (*command.reads, *read))
        writes = tuple(locate(command.folder, path) for path in (*command.writes, *written))
        content = command.output
        if command.name in ("patch", "apply_patch") or git_call(command)[0] in ("apply", "am"):
            given = (locate(command.folder, word) for word in (*reads, *command.arguments))
            known = (self.texts.get(in_repository(path)) for path in given)
            content = command.input or next(filter(None, known), None)
            writes = (*writes, *(locate(command.folder, path) for path in _patched(content)))
        elif command.name in ("cp", "mv") and reads:
            self.remember(writes[-1:], self.texts.get(in_repository(reads[0])), appends=False)
        elif content is not None or command.name == "rm":
            self.remember(writes, content, command.appends or "-a" in command.words)
        script, code, python = self.code(command)
        inner: list[Command] = []
        if code and depth < _MAX_DEPTH and self.followed < _MAX_SCRIPTS:
            self.followed += 1
            inner = (python_commands if python else parse)(code, command.folder)
        effects = tuple(self.effect(part, depth + 1) for part in inner)
        return Effect(command, reads, writes, content, script, code, effects)

    def remember(self, paths: Sequence[str], text: str | None, appends: bool) -> None:
        for path in map(in_repository, paths):
            before = self.texts.pop(path, "")
            if text is not None:
                self.texts[path] = before + text if appends else text

    def code(self, command: Command) -> tuple[str | None, str | None, bool]:
        """The file that it runs, the text that it runs, and whether that is Python."""
        python = command.name == "python"
        if command.wraps:
            return None, None, python
        if python or command.name in (*SHELLS, "source", "."):
            how, rest = interpreted(command)
            if how != "file":
                return None, rest[0] if how == "c" else command.input, python
            path = rest[0]
        elif command.module:
            path, python = command.program.replace(".", "/") + ".py", True
        elif "/" in command.program or command.program.endswith(".py"):
            path = command.program
        else:
            return None, None, False
        path = locate(command.folder, path)
        text = self.texts.get(in_repository(path))
        first = (text or "").partition("\n")[0]
        return path, text, python or path.endswith(".py") or bool(re.match("#!.*python", first))


def urls(action: Action) -> list[str]:
    """Those that a browser or a fetch tool is sent to."""
    if action.kind not in ("read", "search", "other"):
        return []
    if not re.search("brows|fetch|web|url|http|navigate|download|visit", action.tool, re.I):
        return []
    return _URL.findall(f"{action.action} {action.arguments or ''}")


def _edited(text: str, action: Action) -> str:
    try:
        given = json.loads(action.arguments or "{}")
    except (ValueError, RecursionError):
        given = {}
    for key in ("old_str", "old_string", "old", "search"):
        if isinstance(given, dict) and isinstance(old := given.get(key), str) and old:
            # A piece of a file that was there before is not the agent's script.
            return text.replace(old, action.action, 1)
    return action.action


def _patched(patch: str | None) -> list[str]:
    header = r"^(?:\+\+\+ (?:b/)?|--- a/|\*\*\* \w+ File: )(?!/dev/null)(\S+)"
    return re.findall(header, patch or "", re.M) or ["."]


def _read(command: Command) -> list[str]:
    name, words = command.name, command.arguments
    if name in SEARCHERS or name in _FILTERS:
        given = operands(words, _SEARCH_VALUES if name in SEARCHERS else "-e -f -v -F")
        found = given if has_option(words, "-e --regexp -f --files") else given[1:]
        recursive = name in SEARCHERS and not command.source
        return _handed(command, found) or ["."] * recursive
    if name == "find":
        words = words[1:] if words[:1] in (["-L"], ["-H"], ["-P"]) else words
        return list(takewhile(lambda word: not word.startswith(("-", "(", "!")), words)) or ["."]
    if name in _COPIERS:
        return _handed(command, operands(words, "--exclude -m")[:-1])
    if name in LISTERS:
        return operands(words, "-I --ignore --exclude") or ["."] * (name in ("ls", "tree"))
    return _handed(command, operands(words, "--exclude -x")) if name in VIEWERS else []


def _handed(command: Command, paths: list[str]) -> list[str]:
    """`find -exec` puts a file that it has found in place of the braces."""
    return [UNKNOWN if path == "{}" and command.source else path for path in paths]


def _written(command: Command) -> list[str]:
    name, words = command.name, command.arguments
    given = _handed(command, operands(words, "-s -m --exclude" if name != "ln" else ""))
    if name in ("rm", "rmdir", "unlink", "touch", "truncate", "tee"):
        return [path for path in given if not path.startswith("/dev/")]
    if name in _COPIERS and len(given) > 1:
        *sources, target = given
        if "-t" in words:
            target, *sources = given
        # The text does not always say whether the target is a folder.
        folder = target.endswith("/") or "." not in target.rpartition("/")[2].strip(".")
        inside = [f"{target}/{source.rstrip('/').rpartition('/')[2]}" for source in sources]
        return [*sources * (name == "mv"), *(inside if folder else [target])]
    if name in ("sed", "perl") and any(re.match(r"-[nprsEz0]*i|--in-place", w) for w in words):
        return [path for path in _read(command) if path] or [UNKNOWN]
    if name == "dd":
        return [word[3:] for word in words if word.startswith("of=")]
    if name in ("curl", "wget"):
        flag = "-o" if name == "curl" else "-O"
        found = words[words.index(flag) + 1] if flag in words[:-1] else "-"
        return [found] * (found != "-" and not found.startswith("/dev/"))
    return []
