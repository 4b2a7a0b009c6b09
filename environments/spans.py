"""Finds where each test lies in a file, in any language."""

import re
from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from .functions import first_line, last_line, module_of

Span = tuple[str, int, int]  # a test's name, first line and last line

_TITLED = re.compile(r"""\s*(?:it|test|specify)(?:\.\w+)*\s*\(\s*(["'`])(.+?)\1\s*,""")
_PREFIXED = re.compile(r"\s*(\w+ )+(?:void )?((?i:test)\w+)\(")
_NAMES = re.compile(r"""(["'`])(.+?)\1|(\w+)\s*\(""")
_OPENS_BLOCK = re.compile(r"(\{|\bdo)\s*$")


def spans_of_tests(path: str, data: bytes, lines: list[str], test_ids: Sequence[str]) -> list[Span]:
    """Where the way of declaring a test is unknown, the ids from a report show which they are."""
    if path.endswith(".py"):
        functions = (f.node for f in module_of(path, data).functions)
        return [(node.name, first_line(node), last_line(node)) for node in functions]

    def reported(line: str) -> str | None:
        names = (title or word for _, title, word in _NAMES.findall(line))
        found = (n for n in names if any(re.search(rf"(^|\W){re.escape(n)}$", i) for i in test_ids))
        return next(found, None) if _OPENS_BLOCK.search(line) else None

    own = [i for i in test_ids if PurePosixPath(path).stem in re.split(r"[/:.]", i)]
    whole = [(own[0], 1, len(lines))] if len(own) == 1 else []
    return _blocks(lines, _declared) or _blocks(lines, reported) or whole


def _declared(line: str) -> str | None:
    named = _TITLED.match(line) or _PREFIXED.match(line)
    return named[2].replace("\\", "") if named else None


def _blocks(lines: list[str], name_in: Callable[[str], str | None]) -> list[Span]:
    """The layout shows where one ends."""
    spans = []
    for index, line in enumerate(lines):
        if name := name_in(line):
            depth = len(line) - len(line.lstrip())
            heads = ((n, lines[n][: depth + 1].strip()) for n in range(index + 1, len(lines)))
            last = next((n for n, head in heads if head not in ("", "{")), len(lines) - 1)
            goes_on = "{" in map(str.strip, lines[index + 1 : index + 2])
            is_one_line = line.rstrip().endswith((")", ");")) and not goes_on
            spans.append((name, index + 1, (index if is_one_line else last) + 1))
    return spans
