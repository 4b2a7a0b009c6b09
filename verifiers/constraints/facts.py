"""What a constraint's parameters may be drawn from. None of it says where the fix lies."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, get_args

from ...environments.testpaths import is_program_path, is_test_path
from ...environments.trees import Tree

# What a task must offer for a kind's check to be right there.
Need = Literal[
    "python",  # its reference changes Python code, in a project that pytest tests
    "pytest",  # such a project, whatever the language of the fix
    "patch",  # its submission is a patch to a repository
    "tidy",  # and running its tests adds nothing to that patch
    "git",  # the agent can commit
    "edits",  # its desk records which files each step changed
]
NEEDS: frozenset[Need] = frozenset(get_args(Need))


@dataclass(frozen=True)
class Facts:
    tree: Tree  # as the agent finds it
    task_kind: str
    packages: tuple[str, ...]  # the folders and files of the library
    reference_lines: int  # added and removed
    is_test: Callable[[str], bool] = is_test_path
    # The functions that the statement asks for by name, each with the library's own functions
    # that its reference calls. Empty where the place has to be found.
    requested: Mapping[str, Sequence[str]] = field(default_factory=dict)
    offers: frozenset[Need] = NEEDS
    test_line: str | None = None  # how the agent is told to run the tests
    statement: str = ""  # of a terminal task, which may be about any program

    @property
    def is_repository(self) -> bool:
        return self.task_kind != "function"

    @property
    def changes_code(self) -> bool:
        return self.task_kind != "write-tests"

    @cached_property
    def modules(self) -> list[str]:
        inside = tuple(f"{package}/" for package in self.packages)
        python = (path for path in sorted(self.tree) if path.endswith(".py"))
        return [p for p in python if f"{p}/".startswith(inside) and not self.is_test(p)]

    @cached_property
    def test_files(self) -> list[str]:
        named = (p for p in sorted(self.tree) if posixpath.basename(p).startswith("test"))
        return [path for path in named if path.endswith(".py") and self.is_test(path)]

    @cached_property
    def test_folder(self) -> str:
        """The one with the most test files. Empty for the top of the tree."""
        folders = list(map(posixpath.dirname, self.test_files))
        if "pytest" not in self.offers:
            folders = [posixpath.dirname(path) for path in sorted(self.tree) if self.is_test(path)]
        return max(folders, key=folders.count, default="tests")

    def if_repository(self) -> list[dict[str, Any]]:
        """As a kind's `draw`: a reply that is one file can touch no other."""
        return [{}] * self.is_repository

    def if_tested(self) -> list[dict[str, Any]]:
        return [{}] * bool(self.test_files)

    def at_top(self, *names: str) -> list[str]:
        """The files and folders whose names start like this, folders with a closing slash."""
        entries = {"".join(path.partition("/")[:2]) for path in self.tree}
        return sorted(entry for entry in entries if entry.lower().startswith(names))

    def documents(self, *names: str) -> list[str]:
        """As `at_top`, without a source file that happens to have such a name."""
        return [entry for entry in self.at_top(*names) if not is_program_path(entry)]

    def text(self, path: str) -> str:
        return self.tree[path].data.decode(errors="replace") if path in self.tree else ""

    def roomy(self, *limits: int) -> list[int]:
        """The three lowest that leave room for a solution half as long again as the reference.

        None where the task is to write tests, since its statement asks for thorough ones.
        """
        fitting = [limit for limit in limits if limit >= 1.5 * self.reference_lines]
        return fitting[:3] if self.changes_code else []
