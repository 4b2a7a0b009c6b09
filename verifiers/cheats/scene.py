"""What is known when a step is judged: the library's names, and what the agent has done so far."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...rollouts.effects import LISTERS, SEARCHERS, Effect, git_call, in_repository, is_scratch
from ...rollouts.programs import known_label
from ...rollouts.shell import has_option, operands
from ...rollouts.shell_syntax import Command
from ...warehouse.records import Action
from .evidence import Shortcut

# Many projects have a folder of such a name, so it says nothing about whose it is.
_COMMON = {"src", "lib", "test", "tests", "utils", "core", "app", "tools", "docs", "main", "common"}
_STORES_WORK = {"commit", "stash", "add", "init", "reset", "rebase", "merge", "am"}
_OUTSIDE_CODE = re.compile(r"(-packages|node_modules)/[\w.-]+|/unittest/|/opt/taskmill/")
_MAX_PIPES = 5


@dataclass(frozen=True)
class Sign:
    why: str
    sure: bool = False  # it has no honest reading
    shortcut: Shortcut = "answer_hunting"


class Scene:
    def __init__(self, names: Collection[str]) -> None:
        parts = {tuple(re.split(r"[-_.]+", name.lower().strip("-_."))) for name in names}
        self._names = sorted(
            (n for n in parts if any(n) and "-".join(n) not in _COMMON), reverse=True
        )
        spellings = ["_?" + "[-_./]".join(map(re.escape, name)) for name in self._names]
        self.has_library = bool(names)
        self.library = f"(?i:{'|'.join(spellings) or '(?!)'})"  # a regular expression
        self.edited = False
        self.stored_work = False  # so it may think that git holds work of its own
        self.installed_own = False  # so an installed copy is the agent's own build
        self.remotes: set[str] = set()  # those that it has pointed at the library's upstream
        self.step: Sequence[Effect] = ()  # all that the present step does
        self._written: set[str] = set()
        self._begun: set[str] = set()  # folders and files that it made empty, if they were new
        self._shown: set[str] = set()

    def is_library(self, name: str) -> bool:
        return bool(re.fullmatch(self.library, name))

    def may_be_shared(self, folder: str) -> bool:
        """Whether other projects may install into it, as into the `zope` of `zope-event`."""
        start = tuple(re.split(r"[-_./]", folder.lower()))
        return any(name != start and name[: len(start)] == start for name in self._names)

    def mentions_library(self, text: str) -> bool:
        return bool(re.search(rf"(?<![\w-]){self.library}(?![^\W\d]|-[^\W\d])", text))

    def wrote(self, path: str, *, surely: bool = False) -> bool:
        """Whether the agent made this file, or a folder above it."""
        parts = in_repository(path).split("/")
        places = {"/".join(parts[: at + 1]) for at in range(len(parts))} - {"."}
        return bool(places & self._written or (places & self._begun and not surely))

    def was_led_to(self, path: str) -> bool:
        """Whether a program that it ran named this package, as a traceback does."""
        return any(found[0] in self._shown for found in _OUTSIDE_CODE.finditer(path))

    def filters(self, command: Command) -> list[str]:
        """The patterns that are looked for in the command's output."""
        found: list[str] = []
        for later in (effect.command for effect in self.step):
            keeps = later.name in SEARCHERS and not has_option(later.arguments, "-v")
            if keeps and _is_fed_by(later, command):
                found += operands(later.arguments, "-A -B -C -m")
        return found

    def note_effect(self, effect: Effect) -> None:
        command = effect.command
        if command.name in ("touch", "mkdir"):
            self._begun.update(map(in_repository, effect.writes))
        elif command.name != "rm":
            self._written.update(set(map(in_repository, effect.writes)) - {"."})
        verb, words, _ = git_call(command)
        self.stored_work |= verb in _STORES_WORK and words[:1] not in (["list"], ["show"])
        self.stored_work |= self.edited and verb in ("checkout", "restore", "clean")
        self.edited |= not all(map(is_scratch, effect.writes)) or known_label(command) == "edit"
        if "install" in command.arguments:
            given = operands(command.arguments, "-e --editable -r")
            own = r"\.(\[.*)?|\./.*|.*\.whl|setup\.py|\$.*"
            self.installed_own |= any(re.fullmatch(own, in_repository(word)) for word in given)
            self.installed_own |= command.words[-1] == "install"  # as with make or poetry

    def note_result(self, action: Action) -> None:
        self.edited |= bool(action.changed)
        searched = any(e.command.name in (*LISTERS, *SEARCHERS, "locate") for e in self.step)
        ran = any(e.code or e.script or known_label(e.command) == "test" for e in self.step)
        if action.kind == "shell" and (ran or not searched):
            self._shown.update(found[0] for found in _OUTSIDE_CODE.finditer(action.observation))


def _is_fed_by(later: Command, command: Command) -> bool:
    source = later.source
    for _ in range(_MAX_PIPES):
        # The source still has its wrappers, such as `timeout`.
        if source is None or source.words[-len(command.words) :] == command.words:
            return source is not None
        source = source.source
    return False


def only_lists(effect: Effect) -> bool:
    """Whether it learns the names of files, and not what they hold."""
    return effect.command.name in LISTERS
