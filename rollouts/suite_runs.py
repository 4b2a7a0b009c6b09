"""Tells a command that runs tests, and reads what it reported from an agent's transcript.

This is for instructions about testing. No verdict rests on it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

from .effects import word_set
from .shell import has_option, interpreted, operands
from .shell_syntax import Command

_RUNNERS = word_set("pytest py.test unittest nose nose2 nosetests tox nox trial jest vitest mocha")
_WITH_VERB = word_set("make just npm yarn pnpm cargo go manage.py setup.py django-admin hatch")
_ONLY_LOOKS = "--collect-only --co --version --help -h --fixtures --markers --setup-plan"
# pytest's options that take a value.
_VALUED = (
    "-k -m -p -o -c -n -W -r --tb --maxfail --deselect --ignore --ignore-glob --rootdir --cov "
    "--cov-report --durations --timeout --color --capture --junitxml --junit-xml --import-mode"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY = re.compile(
    r"(?m)^=* ?(?P<pytest>\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+ ?s(?:econds)?\b"
    r"|^Ran (?P<ran>\d+) tests? in [\d.]+s\s+(?P<word>OK|FAILED)(?P<details> \(.*\))?"
)
_PROGRESS = re.compile(r"test session starts|\[ *\d+%\]|\b(PASSED|FAILED|passing|failing)\b|Tests:")
_NO_START = re.compile(
    r"no tests ran|No module named '?(pytest|nose)|command not found|: error: unrecognized"
)


@dataclass(frozen=True)
class SuiteResult:
    """What the output does not show is None."""

    succeeded: bool | None
    passed: int | None = None
    failed: int | None = None
    errors: int | None = None


def runs_tests(command: Command) -> bool:
    name, words = _program(command)
    if command.wraps or has_option(words, _ONLY_LOOKS):
        return False
    has_verb = name in _WITH_VERB and any(re.fullmatch(r"tests?", w) for w in operands(words))
    return name in _RUNNERS or has_verb or bool(re.fullmatch(r"run[-_]?tests\.(py|sh)", name))


def is_targeted(command: Command, paths: Collection[str]) -> bool:
    """Whether it names files or tests, and no folder. `paths` are the tree's files."""
    name, words = _program(command)
    given = operands(words, _VALUED)
    if name in ("pytest", "py.test"):
        files = (re.search(r"\.\w+(::|$)", word) and "*" not in word for word in given)
        return has_option(words, "-k --lf --last-failed") or (bool(given) and all(files))
    rest = [word for word in given if word not in ("test", "tests", "run")]
    labels = [f"/{word.replace('.', '/').strip('/')}/" for word in rest]
    has_folder = any(label in f"/{path}" for label in labels for path in paths)
    return name not in ("tox", "nox") and bool(rest) and "discover" not in rest and not has_folder


def _program(command: Command) -> tuple[str, list[str]]:
    if command.name == "python" and (run := interpreted(command))[0] == "file":
        return run[1][0].rpartition("/")[2], run[1][1:]
    return command.name, command.arguments


def shows_tests(output: str, may_be_hidden: bool) -> bool:
    if results_in(output):
        return True
    return not _NO_START.search(output) and (may_be_hidden or bool(_PROGRESS.search(output)))


def results_in(output: str) -> list[SuiteResult]:
    """One for each summary of pytest or unittest in which some test ran."""
    found = []
    for summary in _SUMMARY.finditer(_COLOUR.sub("", output)):
        if summary["pytest"]:
            counts = {w: int(n) for n, w in re.findall(r"(\d{1,9}) ([a-z ]+)", summary["pytest"])}
            passed, failed = counts.get("passed", 0), counts.get("failed", 0)
            errors = counts.get("error", 0) + counts.get("errors", 0)
        else:
            details = re.findall(r"([a-z][a-z ]*)=(\d{1,9})", summary["details"] or "")
            counts = {word: int(number) for word, number in details}
            failed, errors = counts.get("failures", 0), counts.get("errors", 0)
            passed = max(0, int(summary["ran"][:9]) - sum(counts.values()))
        if passed or failed or errors:
            found.append(SuiteResult(not (failed or errors), passed, failed, errors))
    return found
