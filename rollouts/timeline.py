"""What an agent did, command by command: what it ran, which files it looked at and changed."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from ..warehouse.records import Action
from .effects import SEARCHERS, VIEWERS, Effect, is_scratch, trace, word_set
from .labels import edit_targets, is_submission, names_file
from .programs import SILENT, known_label
from .shell import SHELLS, has_option
from .shell_syntax import Command
from .suite_runs import SuiteResult, results_in, runs_tests, shows_tests

_PRINTERS = (VIEWERS - word_set("cmp diff tar unzip zipinfo")) | word_set("sed awk gawk perl jq")


@dataclass(frozen=True)
class Moment:
    """One command of a shell line or of a script that the agent wrote, or a use of another tool."""

    step: int  # from 1
    action: Action
    command: Command = field(default_factory=Command)  # empty for a tool other than the shell
    shown: tuple[str, ...] = ()  # the paths whose contents it prints, as it names them
    searched: tuple[str, ...] = ()
    edited: frozenset[str] = frozenset()  # those of the submitted files that it changes
    tests: SuiteResult | None = None  # None unless it runs a test runner
    # False for a command that only stands for what Python code does, as `cat` does for `open`.
    is_spelled_out: bool = True


def timeline(actions: Sequence[Action], submitted: Collection[str]) -> list[Moment]:
    """A call that was refused did nothing, and has no moment."""
    found: list[Moment] = []
    # In another harness a `cd` may outlast its step, so a path is taken both ways.
    steps = zip(actions, trace(actions), trace(actions, lasting_shell=True), strict=True)
    for step, (action, effects, lasting) in enumerate(steps, 1):
        if action.refused:
            continue
        others = effects if action.tool == "shell" else lasting
        candidates = set(submitted) & set(submitted if action.changed is None else action.changed)
        moments = list(_moments(Moment(step, action), effects, others, candidates))
        moments = _with_unexplained(moments or [Moment(step, action)], candidates)
        found += _with_results(moments, action)
    return found


def _moments(
    blank: Moment, effects: Sequence[Effect], others: Sequence[Effect], candidates: set[str]
) -> Iterator[Moment]:
    action = blank.action
    for number, effect in enumerate(effects):
        other, command = others[number] if len(others) == len(effects) else effect, effect.command
        if is_submission(command):
            return
        reads = tuple(dict.fromkeys((*effect.reads, *other.reads)))
        written = {*_written(effect), *_written(other)}
        if any(path.startswith("$") and not is_scratch(path) for path in written):
            # The file is worked out as it runs, from a name or a pattern that the text holds.
            written.update(re.findall(r"[\w./*-]+\.\w+", action.action))
        # `sed -i` and `cat a > b` print nothing.
        prints = command.name in _PRINTERS and not effect.writes
        yield replace(
            blank,
            command=command if action.kind in ("shell", "other") else Command(),
            shown=reads if prints else (),
            searched=reads if command.name in SEARCHERS else (),
            edited=frozenset(f for f in candidates if any(names_file(p, [f]) for p in written)),
        )
        is_python = command.name not in (*SHELLS, "source", ".") and not command.program.endswith(
            ".sh"
        )
        inner = replace(blank, is_spelled_out=blank.is_spelled_out and not is_python)
        yield from _moments(inner, effect.inner, other.inner, candidates)


def _written(effect: Effect) -> tuple[str, ...]:
    edits = not effect.command.wraps and known_label(effect.command) == "edit"
    return edit_targets(effect) if edits else effect.writes


def _with_unexplained(moments: list[Moment], candidates: set[str]) -> list[Moment]:
    """A change that was seen and that no command names goes to the last that may have made it."""
    rest = candidates.difference(*(moment.edited for moment in moments))
    if not rest or moments[0].action.changed is None:
        return moments
    suspects = [
        number
        for number, (command, shown) in enumerate((m.command, m.shown) for m in moments)
        if not (shown or command.wraps or command.name in SILENT or known_label(command))
    ]
    at = (suspects or [len(moments) - 1])[-1]
    moments[at] = replace(moments[at], edited=moments[at].edited | rest)
    return moments


def _with_results(moments: list[Moment], action: Action) -> list[Moment]:
    """A runner that left no trace in the output did not start, unless that output was hidden."""
    results = results_in(action.observation)
    commands = [moment.command for moment in moments]
    runs = [at for at, command in enumerate(commands) if runs_tests(command)]
    if not runs and results:  # a script that calls a runner itself
        runs = [at for at, command in enumerate(commands) if _runs_script(command)][-1:]
    is_hidden = any(command.source or command.writes for command in commands)
    if not runs or not shows_tests(action.observation, is_hidden):
        return moments
    known = dict(zip(runs[::-1], results[::-1], strict=False))
    is_last = runs[-1] == len(moments) - 1 and action.exit_code in (0, 1)
    for at in runs:
        passed = action.exit_code == 0 if is_last and at == runs[-1] else None
        moments[at] = replace(moments[at], tests=known.get(at, SuiteResult(succeeded=passed)))
    return moments


def _runs_script(command: Command) -> bool:
    is_inline = has_option(command.arguments[:1], "-c")
    named = command.name in ("python", "sh", "bash") or "/" in command.program
    return named and not command.wraps and not is_inline
