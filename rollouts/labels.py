"""Says what kind of work each step of a rollout is."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import groupby

from ..environments.testpaths import is_program_path
from ..warehouse.records import Action, Label, ToolKind
from .effects import Effect, git_call, in_repository, is_scratch, trace
from .programs import FORMATTERS, SILENT, known_label
from .shell import operands
from .shell_syntax import Command, locate

_WEIGHTIEST: tuple[Label, ...] = (
    "final_message",
    "edit",
    "commit",
    "test",
    "build",
    "explore",
    "plan",
)
_BY_KIND: dict[ToolKind, Label] = {
    "edit": "edit",
    "plan": "plan",
    "message": "plan",
    "finish": "final_message",
}
_SUBMITS = ("COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", "MINI_SWE_AGENT_FINAL_OUTPUT")
_LEFTOVER = re.compile(r"__pycache__|\.\w+_cache|\.(pyc|log|out)$|\.egg-info")
_CHECK_SCRIPT = re.compile(r"(^|/)(test|repro|verify|check)[^/]*$")
_INTERPRETERS = ("python", "node", "ruby", "php", "perl", "deno", "tsx", "ts-node", "java", "lua")


@dataclass(frozen=True)
class Labelled:
    label: Label  # the weightiest
    labels: tuple[Label, ...]  # of each part, in order
    edits_patch: bool


@dataclass(frozen=True)
class _Part:
    label: Label | None
    writes: tuple[str, ...] = ()
    known: bool = False  # it is in the tables, so what it leaves behind is no surprise
    script: bool = False


def label_actions(actions: Sequence[Action], patch_paths: Collection[str] | None) -> list[Labelled]:
    found: list[Labelled] = []
    patch = patch_paths or ()
    steps = zip(actions, trace(actions), trace(actions, lasting_shell=True), strict=True)
    for number, (action, effects, lasting) in enumerate(steps, 1):
        if action.kind == "message" and number == len(actions):
            labels: list[Label] = ["final_message"]
        elif action.refused:
            labels = ["plan"]
        elif action.kind in _BY_KIND:
            labels = [_BY_KIND[action.kind]]
        else:
            labels = _labels(list(_parts(effects, patch)), action.changed)
        if action.changed is not None:
            edits_patch = any(path in patch for path in action.changed)
        else:
            edits_patch = _edits(action, effects, patch) or _edits(action, lasting, patch)
        ordered: tuple[Label, ...] = tuple(label for label, _ in groupby(labels))
        weightiest = min(ordered, key=_WEIGHTIEST.index)
        found.append(Labelled(weightiest, ordered, edits_patch and "edit" in ordered))
    return found


def _labels(parts: list[_Part], changed: tuple[str, ...] | None) -> list[Label]:
    labels: list[Label | None] = [part.label for part in parts]
    if changed == ():
        labels = [p.label if p.label != "edit" else "test" if p.script else None for p in parts]
    elif changed and "edit" not in labels:
        # Tests and builds leave files behind, so beside them only a change to code is an edit.
        leaves = "test" in labels or "build" in labels
        suspects = [at for at, part in enumerate(parts) if part.label and not part.known]
        if not leaves or (suspects and any(map(is_program_path, changed))):
            at = suspects[0] if suspects else 0
            labels[at : at + bool(suspects)] = ["edit"]
    return [label for label in labels if label] or ["explore"]


def _parts(effects: Sequence[Effect], patch: Collection[str]) -> Iterator[_Part]:
    for effect in effects:
        command = effect.command
        if is_submission(command):
            yield _Part("final_message", known=True)
            return
        if effect.code is not None:
            yield from _script_parts(effect, patch)
        elif not command.wraps and (label := known_label(command)):
            yield _Part(label, edit_targets(effect) if label == "edit" else (), known=True)
        elif writes := _kept(effect, patch):
            yield _Part("edit", writes)
        elif command.wraps or command.name in SILENT or command.source or effect.writes:
            continue
        elif effect.script or command.name in _INTERPRETERS:
            yield _Part("test", script=True)
        else:
            yield _Part("explore", known=bool(effect.reads))


def is_submission(command: Command) -> bool:
    """What follows it on the line only gathers the submission."""
    return command.name == "echo" and not command.writes and command.words[-1] in _SUBMITS


def _script_parts(effect: Effect, patch: Collection[str]) -> Iterator[_Part]:
    parts = [part for part in _parts(effect.inner, patch) if part.label != "explore"]
    # A reproduction may make files to work on.
    checks = _CHECK_SCRIPT.search(effect.script or "")
    kept = [
        _Part(part.label, part.writes, part.known, script=True)
        for part in parts
        if part.label != "edit"
        or any(names_file(p, patch) or not (checks or is_scratch(p)) for p in part.writes)
    ]
    yield from kept or [_Part("test", script=True)]


def _kept(effect: Effect, patch: Collection[str]) -> tuple[str, ...]:
    """What it writes, other than caches and saved output."""
    command = effect.command
    maker = command.source if command.name == "tee" and command.source else command
    saves_output = effect.content is None and (command.writes or command.name == "tee")
    runs = maker.wraps or maker.name in _INTERPRETERS or known_label(maker)
    if command.name == "rm" and command.source and _LEFTOVER.search(" ".join(command.source.words)):
        return ()
    return tuple(
        path
        for path in effect.writes
        if names_file(path, patch)
        or not (_LEFTOVER.search(path) or (saves_output and (runs or is_scratch(path))))
    )


def edit_targets(effect: Effect) -> tuple[str, ...]:
    """What a program that is known to edit works on."""
    verb, words, folder = git_call(effect.command)
    if verb in ("checkout", "restore", "rm", "mv"):
        given = operands(words, "-s --source")
    elif effect.command.name in FORMATTERS:
        given = [w for w in operands(effect.command.arguments) if w not in ("check", "format")]
    elif verb == "clean" or effect.command.name == "mkdir":
        return ()
    else:
        return effect.writes or (".",)
    return tuple(locate(folder, path) for path in given or ["."])


def _edits(action: Action, effects: Sequence[Effect], patch: Collection[str]) -> bool:
    written = [path for part in _parts(effects, patch) for path in part.writes]
    if any(path.startswith("$") and not is_scratch(path) for path in written):
        # The file is worked out as it runs, from a name or a pattern that the text holds.
        text = " ".join([action.action, *(effect.code or "" for effect in effects)])
        written += [locate(".", word) for word in set(re.findall(r"[\w./*-]+\.\w+", text))]
    return any(names_file(path, patch) for path in written)


def names_file(path: str, patch: Collection[str]) -> bool:
    """Whether this is a file of the patch, a folder that holds one or a pattern for one."""
    inside = in_repository(path)
    if inside == ".":
        return bool(patch)
    options = [inside]
    if inside.startswith("/") and not is_scratch(path):
        # The repository is somewhere else, so any of the folders above may be its root.
        options = [inside[found.end() :] for found in re.finditer("/", inside)][1:]
    elif path.startswith("/workspace/"):
        options.append(inside.partition("/")[2])
    return any(
        file == option or file.startswith(f"{option}/") or fnmatchcase(file, option)
        for option in options
        for file in patch
    )
