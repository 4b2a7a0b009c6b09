"""What a check may look at. Asking for what a rollout lacks ends the check, and never as a pass."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from ...environments.functions import Function
from ...environments.testing import SuiteRun
from ...environments.testpaths import is_test_path
from ...environments.trees import Tree
from ...rollouts.effects import git_call
from ...rollouts.episodes import Episode
from ...rollouts.timeline import Moment, timeline
from ...warehouse.records import Action
from ..changes import Change, FileChange

_UNDERSTOOD = re.compile("python|jupyter|brows|fetch|web", re.I)


class NotApplicable(Exception):
    """The rule is about something that this rollout did not do. The message says what."""


class Missing(Exception):
    """The rollout came without this part."""


class Broken(Exception):
    """What the rule is about is not there, and should be. The message is the breach."""


@dataclass(frozen=True)
class Evidence:
    change: Change  # from the tree that the agent found to the one that it submitted
    episode: Episode = field(default_factory=Episode)
    is_test: Callable[[str], bool] = is_test_path
    # Runs these test files of a tree in a sandbox, with the library's lines traced or not.
    run_tests: Callable[[Tree, Sequence[str], bool], SuiteRun] | None = None

    @cached_property
    def python(self) -> list[FileChange]:
        """The Python files that were changed, tests included."""
        return self._some(self.change.python, "No Python file was changed.")

    @cached_property
    def code(self) -> list[FileChange]:
        """Those that are not tests."""
        files = [file for file in self.change.python if not self.is_test(file.path)]
        return self._some(files, "No Python file outside the tests was changed.")

    @cached_property
    def functions(self) -> list[Function]:
        """Those in `code` that were changed or added, as they are now."""
        if not (found := [f for file in self.code for f in file.changed_functions]):
            raise NotApplicable("No function outside the tests was changed.")
        return found

    @property
    def tests(self) -> list[FileChange]:
        return [file for file in self.change.python if self.is_test(file.path)]

    @property
    def actions(self) -> list[Action]:
        if not self.episode.actions:
            raise Missing("steps")
        return self.episode.actions

    @cached_property
    def moments(self) -> list[Moment]:
        for action in self.actions:
            if (
                action.kind == "other"
                and not action.refused
                and not _UNDERSTOOD.search(action.tool)
            ):
                raise Missing(f"meaning of the tool `{action.tool}` (`imports.tools` can give it)")
        return timeline(self.actions, [file.path for file in self.change.files])

    @property
    def message(self) -> str:
        """The final one. An episode that has steps and no message has ended without one."""
        if self.episode.final_message is None and not self.episode.actions:
            raise Missing("final message")
        if not (text := (self.episode.final_message or "").replace("\r\n", "\n").strip()):
            raise Broken("There is no final message.")
        return text

    @property
    def commits(self) -> tuple[str, ...]:
        """Their messages, oldest first. Where they were not recorded, the steps can show none."""
        if self.episode.commits is not None:
            return self.episode.commits
        verbs = {"commit", "commit-tree", "am", "merge", "revert", "cherry-pick"}
        if not self.episode.actions or any(git_call(m.command)[0] in verbs for m in self.moments):
            raise Missing("commits")
        return ()

    @staticmethod
    def _some(files: list[FileChange], otherwise: str) -> list[FileChange]:
        if not files:
            raise NotApplicable(otherwise)
        return files
