"""Reads a statement against its task's patches, for what it must say and what it must not.

Admission does this with whole trees. The patches are enough for the plain cases, and need no files.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

from ...environments.statements import script_in
from ...environments.testpaths import is_test_path

_SCRIPTED = ("one_site", "multi_site", "model_fault", "one_body", "feature", "question")
_ABOUT_A_FUNCTION = ("one_body", "function", "write-tests", "question")
_MIN_OWN_CHARACTERS, _MIN_OTHER_CHARACTERS, _MAX_SHOWN = 12, 16, 200
_DEFINITION = re.compile(r"(?:async def|def|class) (\w+)")
_NO_SECRET = re.compile(r"(async def|def|class|import|from) |[@#*]|//|/\*|>>>|\.\.\. ")
_FENCED = re.compile(r"(?ms)^(`{3,})[^\n]*\n.*?^\1$")
_WORD = re.compile(r"\w+")
_is_test = lru_cache(4096)(partial(is_test_path, any_language=True))


@dataclass(frozen=True, slots=True)
class Secrets:
    """What a statement is compared with. It is small, so that a whole pool's fit in memory."""

    shape: str
    lines: tuple[str, ...]  # of the reference
    needed: tuple[str, ...]  # names that a solver could not guess
    hidden_tests: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Reading:
    has_statement: bool
    has_example: bool | None = None
    unstated_name: str | None = None
    quoted_line: str | None = None
    named_test: str | None = None
    given_answer: str | None = None


def secrets_of(
    shape: str, function: str | None, start_patch: str, reference: str, test_files: str
) -> Secrets:
    """`reference` is a patch or a script. `test_files` are those of a task in its own image."""
    # The start patch leads from the solved tree to the agent's, so it removes the hidden tests.
    changed = [(sign, text) for path, sign, text in _lines(start_patch) if _is_test(path)]
    tests = "\n".join([test_files, *(text for sign, text in changed if sign == "-")])
    visible = "\n".join(text for sign, text in changed if sign != "-")
    hidden = set(re.findall(r"def (test_\w+)", tests)) - set(_WORD.findall(visible))
    if shape == "terminal":
        added, old = reference.splitlines(), ""
    else:
        lines = list(_lines(reference))
        added = [text for _, sign, text in lines if sign == "+"]
        old = "\n".join(text for _, sign, text in lines if sign != "+")
    needed = [function.rpartition(".")[2]] if function and shape in _ABOUT_A_FUNCTION else []
    if shape.endswith("history"):
        # Only at the top of a module: a new method may well override one that is known.
        new = [found[1] for found in map(_DEFINITION.match, added) if found]
        needed = [n for n in new if _uses(tests, n) and not _has(f"{old}\n{visible}", n)]
    shortest = _MIN_OWN_CHARACTERS if shape in _SCRIPTED else _MIN_OTHER_CHARACTERS
    shared = old if shape in _SCRIPTED else f"{old}\n{tests}"
    code = (line for line in _code(added) if len(line) >= shortest and line not in shared)
    # A mined commit's statement quotes some of its tests on purpose.
    tests_kept = () if shape in ("history", "write-tests") else tuple(sorted(hidden))
    return Secrets(shape, tuple(dict.fromkeys(code)), tuple(needed), tests_kept)


def read_statement(
    statement: str, secrets: Secrets, fail_to_pass: Sequence[str], answer: str | None
) -> Reading:
    if not _WORD.search(statement):
        return Reading(has_statement=False)
    shape, needed, has_example = secrets.shape, secrets.needed, None
    if shape in _SCRIPTED:
        has_example = script_in(statement) is not None
    elif shape in ("history", "function"):
        has_example = _FENCED.search(statement) is not None
    elif shape == "write-tests":
        needed = (*needed, *fail_to_pass)  # the one file that is run
    quoted = [line for line in secrets.lines if line in statement]
    # Admission allows no line of a fault's fix. People's words may share one with a long change.
    is_leak = bool(quoted) and (shape in _SCRIPTED or 2 * len(quoted) > len(secrets.lines))
    failing = {test_id.partition("[")[0].rpartition("::")[2] for test_id in fail_to_pass}
    hidden = (name for name in secrets.hidden_tests if name in failing)
    return Reading(
        True,
        has_example,
        next((name for name in needed if not _has(statement, name)), None),
        quoted[0][:_MAX_SHOWN] if is_leak else None,
        next((name for name in hidden if _has(statement, name)), None),
        answer[:_MAX_SHOWN] if answer and _gives(statement, answer) else None,
    )


def _lines(patch: str) -> Iterator[tuple[str, str, str]]:
    """Each line of the hunks, with its file and its sign."""
    for part in re.split(r"(?m)^diff --git ", patch):
        head, _, hunks = part.partition("\n@@")
        path = head.partition("\n")[0].rpartition(" b/")[2]
        for line in hunks.split("\n")[1:]:
            if line[:1] in ("+", "-", " "):
                yield path, line[0], line[1:]


def _code(lines: Sequence[str]) -> Iterator[str]:
    """Without signatures, imports, comments and docstrings, which a statement may have to give."""
    is_prose = False
    for line in map(str.strip, lines):
        quotes = line.count('"""') + line.count("'''")
        if not (is_prose or quotes or _NO_SECRET.match(line)):
            yield line
        is_prose ^= quotes % 2 == 1


def _has(text: str, word: str) -> bool:
    at = text.find(word)
    while at >= 0:
        around = text[at - 1 : at] + text[at + len(word) : at + len(word) + 1]
        if not _WORD.search(around):
            return True
        at = text.find(word, at + 1)
    return False


def _uses(tests: str, name: str) -> bool:
    return _has(tests, name) and not _has(tests, f"def {name}") and not _has(tests, f"class {name}")


def _gives(statement: str, answer: str) -> bool:
    """A short answer, such as 7, is given away only where it is called the answer."""
    prose = _FENCED.sub("", statement)
    if len(answer) >= _MIN_OWN_CHARACTERS and answer in prose:
        return True
    return re.search(rf"(?i)answer(?: is)?[\s:*`=]+{re.escape(answer)}(?!\w)", prose) is not None
