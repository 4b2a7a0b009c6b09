"""What an agent did, command by command: what it ran, which files it looked at and changed."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from ..warehouse.records import Action
from .effects import SEARCHERS, VIEWERS, Effect, git_call, is_scratch, trace, word_set
from .labels import edit_targets, is_submission, names_file
from .programs import SILENT, known_label
from .shell import SHELLS, has_option, operands
from .shell_syntax import UNKNOWN, Command, locate
from .suite_runs import SuiteResult, results_in, runs_tests, shows_tests, without_summary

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
    edited: set[str] = set()
    # In another harness a `cd` may outlast its step, so a path is taken both ways.
    steps = zip(actions, trace(actions), trace(actions, lasting_shell=True), strict=True)
    for step, (action, effects, lasting) in enumerate(steps, 1):
        if action.refused:
            continue
        others = effects if action.tool == "shell" else lasting
        candidates = set(submitted) & set(submitted if action.changed is None else action.changed)
        if any(git_call(effect.command)[0] == "stash" for effect in effects):
            # Putting a change aside and taking it back is no edit.
            named = {path for effect in effects for part in effect.walk() for path in part.writes}
            candidates -= {path for path in edited if not any(names_file(n, [path]) for n in named)}
        if step == len(actions):
            effects = list(takewhile(lambda effect: not is_submission(effect.command), effects))
        moments = list(_moments(Moment(step, action), effects, others[: len(effects)], candidates))
        moments = _with_unexplained(moments or [Moment(step, action)], candidates)
        edited.update(*(moment.edited for moment in moments))
        found += _with_results(moments, action)
        _read_late(found)
    return found


def _moments(
    blank: Moment, effects: Sequence[Effect], others: Sequence[Effect], candidates: set[str]
) -> Iterator[Moment]:
    action = blank.action
    for number, effect in enumerate(effects):
        other, command = others[number] if len(others) == len(effects) else effect, effect.command
        reads = tuple(dict.fromkeys((*effect.reads, *other.reads)))
        if number and effects[number - 1].command.name == "xargs":
            reads = (UNKNOWN,)
        verb, words, folder = git_call(command)
        written = {*_written(effect), *_written(other)}
        if any(path.startswith("$") and not is_scratch(path) for path in written):
            # The file is worked out as it runs, from a name or a pattern that the text holds.
            written.update(re.findall(r"[\w./*-]+\.\w+", action.action))
        # `sed -i` and `cat a > b` print nothing.
        prints = (command.name in _PRINTERS or action.kind == "read") and not effect.writes
        shown, searched = reads * prints, reads * (command.name in SEARCHERS)
        if verb in ("show", "cat-file"):
            shown = tuple(word.partition(":")[2] for word in operands(words) if ":" in word)
        elif verb == "grep":
            searched = tuple(locate(folder, word) for word in operands(words)[1:]) or (".",)
        yield replace(
            blank,
            command=command if action.kind in ("shell", "other") else Command(),
            shown=shown,
            searched=searched,
            edited=frozenset(f for f in candidates if any(names_file(p, [f]) for p in written)),
        )
        is_shell = command.name in (*SHELLS, "source", ".") or command.program.endswith(".sh")
        inner = replace(blank, is_spelled_out=blank.is_spelled_out and is_shell)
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
        runs = [at for at, one in enumerate(commands) if _runs_script(one, action.action)][-1:]
    is_hidden = any(command.source or command.writes for command in commands)
    if not runs or not shows_tests(action.observation, is_hidden):
        return moments
    if "||" in action.action and results and not is_hidden:
        runs = runs[: len(results)]
    known = dict(zip(runs[::-1], results[::-1], strict=False))
    for at in runs:
        status = action.exit_code if at == len(moments) - 1 else None
        rest = without_summary(action.observation * (at == runs[-1]), status)
        moments[at] = replace(moments[at], tests=known.get(at, rest))
    return moments


def _read_late(moments: list[Moment]) -> None:
    """A run whose output went to a file gets its result from the step that shows that file."""
    last = moments[-1]
    if not last.tests and (results := results_in(last.action.observation)):
        runs = [at for at, moment in enumerate(moments) if moment.tests]
        for at in (at for at in runs[-1:] if moments[at].step != last.step):
            if not results_in(moments[at].action.observation):
                moments[at] = replace(moments[at], tests=results[-1])


def _runs_script(command: Command, line: str) -> bool:
    is_inline = has_option(command.arguments[:1], "-c") and "pytest.main" not in line
    named = command.name in ("python", "sh", "bash") or "/" in command.program
    return named and not command.wraps and not is_inline
