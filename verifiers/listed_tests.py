"""Finds the tests that a row lists. Its ids were read from a log, and so are often not whole."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile

from ..environments.testpaths import is_test_path
from ..environments.trees import Tree

PYTEST_ID = re.compile(r"([^-\s]\S*\.py)::")
# As `test_x (package.module.Class)`. From Python 3.11 on, the name is repeated at the end.
_UNITTEST_ID = re.compile(r"(\w+) \(((?:\w+\.)*?)(\w+)(?:\.\1)?\)")


class Listing:
    """The ids of the tests that were run, by each name that a row could have for them."""

    def __init__(self, test_ids: Iterable[str]) -> None:
        self._ids = sorted(test_ids)
        self._known = set(self._ids)
        self._named: dict[str, list[str]] = defaultdict(list)
        for test_id in self._ids:
            parts = test_id.split("::")
            names = {"::".join(parts[at:]) for at in range(1, len(parts))} | {" ".join(parts)}
            for name in {*names, test_id.split(" ")[0]}:
                self._named[name].append(test_id)

    def whole(self, listed: str) -> list[str]:
        """An id that was cut short in its parameters stands for all that start so."""
        if listed in self._known:
            return [listed]
        if listed.count("[") <= listed.count("]"):
            return []
        later = (self._ids[at] for at in range(bisect_left(self._ids, listed), len(self._ids)))
        return list(takewhile(lambda test_id: test_id.startswith(listed), later))

    def find(self, listed: str) -> list[str]:
        """Also by the name that another runner has for it."""
        if found := self.whole(listed) or self.whole(listed := listed.strip()):
            return found
        if named := _UNITTEST_ID.fullmatch(listed):
            found = self._named.get(f"{named[3]}::{named[1]}", [])
            module = f"/{named[2].replace('.', '/').rstrip('/')}.py::"
            return [test_id for test_id in found if module in f"/{test_id}"] or found
        return self._named.get(listed, [])


def listed_files(listed: Iterable[str], changed: Collection[str], tree: Tree) -> list[str]:
    """The Python files that hold them. A bare name is looked for in the `changed` test files."""
    files, modules, has_bare_names = set(), set(), False
    for name in listed:
        if found := PYTEST_ID.match(name):
            files.add(found[1])
        elif found := _UNITTEST_ID.fullmatch(name.strip()):
            modules.add(f"/{found[2].replace('.', '/').rstrip('/')}.py")
        else:
            has_bare_names |= name.isidentifier()
    files.update(
        path for path in tree if f"/{path}".endswith(tuple(modules)) and is_test_path(path)
    )
    own = (path for path in changed if re.search(r"(^|/)test[^/]*\.py$|_test\.py$", path))
    return sorted((files | set(own if has_bare_names else ())) & tree.keys())


def is_stray(listed: str) -> bool:
    """Whether a parser took pytest's progress, or a count of skips, for a test."""
    return bool(re.fullmatch(r"\[\s*(\d+%?\])?", listed.strip()))
