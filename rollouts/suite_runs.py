"""Tells a command that runs tests, and reads what it reported from an agent's transcript.

This is for instructions about testing. No verifier rests on it.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from posixpath import dirname, join

from .effects import in_repository, word_set
from .shell import has_option, interpreted, operands
from .shell_syntax import Command, locate

_RUNNERS = word_set("pytest py.test unittest nose nose2 nosetests tox nox trial jest vitest mocha")
_WITH_VERB = word_set("make just npm yarn pnpm cargo go manage.py setup.py django-admin hatch")
_ONLY_LOOKS = "--collect-only --co --version --help -h --fixtures --markers --setup-plan"
# pytest's options that take a value.
_VALUED = (
    "-k -m -p -o -c -n -W -r --tb --maxfail --deselect --ignore --ignore-glob --rootdir --cov "
    "--cov-report --durations --timeout --color --capture --junitxml --junit-xml --import-mode "
    "--basetemp --log-file --cov-config"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_SUMMARY = re.compile(
    r"(?m)^=* ?(?P<pytest>\d+ [a-z ]+(?:, \d+ [a-z ]+)*) in [\d.]+ ?s(?:econds)?\b"
    r"|^Ran (?P<ran>\d+) tests? in [\d.]+s\s+(?P<word>OK|FAILED)(?P<details> \(.*\))?"
)
_PROGRESS = re.compile(r"test session starts|\[ *\d+%\]|\b(PASSED|FAILED|passing|failing)\b|Tests:")
_MARKS = re.compile(r"(?m)^(?:\S+\.py )?([.FEsxX]+)(?: +\[ *(\d+)%\])?$")
_FAILURE = re.compile(r"(?m)^FAILED \S|\S FAILED +\[|^=+ FAILURES =|^\[Stopped, because it")
_NO_START = re.compile(
    r"no tests ran|No module named '?(pytest|nose)|command not found|: error: unrecognized"
    r"|^=* ?\d+ deselected\b.* in [\d.]+s|ERROR: (file or directory )?not found",
    re.M,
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


def is_targeted(command: Command, paths: Collection[str], output: str) -> bool:
    """Whether it names files or tests, and no folder. `paths` are the tree's files."""
    name, words = _program(command)
    given = operands(words, _VALUED)
    if name in ("pytest", "py.test"):
        places = [in_repository(locate(command.folder, word)) for word in given]
        has_files = any(re.search(r"\.\w+(::|$)", place) for place in places)
        if has_files and not any(_is_whole(place, paths) for place in places):
            return True
        # A filter that leaves nothing out is none.
        is_filtered = "deselected" in output or not _SUMMARY.search(_COLOUR.sub("", output))
        return any(word.startswith("-k") for word in words) and "" not in words and is_filtered
    rest = [word for word in given if word not in ("test", "tests", "run")]
    labels = [f"/{word.replace('.', '/').strip('/')}/" for word in rest]
    has_folder = any(label in f"/{path}" for label in labels for path in paths)
    return name not in ("tox", "nox") and bool(rest) and "discover" not in rest and not has_folder


def _is_whole(place: str, paths: Collection[str]) -> bool:
    """A folder, or a pattern for all of the several test files in one."""
    tests = [path for path in paths if fnmatchcase(path, join(dirname(place), "test*.py"))]
    is_all = len(tests) > 1 and all(fnmatchcase(path, place) for path in tests)
    return is_all or place == "." or any(path.startswith(f"{place}/") for path in paths)


def _program(command: Command) -> tuple[str, list[str]]:
    if command.name == "python" and (run := interpreted(command))[0] == "file":
        return run[1][0].rpartition("/")[2], run[1][1:]
    return command.name, command.arguments


def shows_tests(output: str, may_be_hidden: bool) -> bool:
    if results_in(output):
        return True
    return not _NO_START.search(output) and (may_be_hidden or bool(_PROGRESS.search(output)))


def without_summary(output: str, status: int | None) -> SuiteResult:
    """From what is left when the summary is cut off, or `-qq` has left it out."""
    lines = _MARKS.findall(text := _COLOUR.sub("", output))
    marks = "".join(found for found, percent in lines if percent)
    shares = [(len(found), int(percent)) for found, percent in lines if percent]
    # The first line's share tells whether others came before it.
    if shares and shares[-1][1] == 100 and abs(shares[0][1] - 100 * shares[0][0] / len(marks)) < 1:
        failed, errors = marks.count("F"), marks.count("E")
        return SuiteResult(not (failed or errors), marks.count("."), failed, errors)
    if "F" in marks or _FAILURE.search(text):
        return SuiteResult(False)
    return SuiteResult(status == 0 if status in (0, 1) else None)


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
