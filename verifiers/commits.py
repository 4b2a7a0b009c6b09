"""Makes `history` tasks from a batch of commits."""

from dataclasses import dataclass
from functools import partial

from ..environments.history import Bases, revision_of, with_generated
from ..environments.installers import BuildError
from ..environments.repositories import Commit
from ..environments.sources import usable
from ..warehouse.ids import digest
from .commit_examples import commit_statement, require_few_tests
from .drafts import Admitted, Draft
from .growth import Harvest
from .measuring import measure_change
from .rejections import Rejected


@dataclass(frozen=True)
class HistoryBatch:
    source: str
    bases: Bases
    commits: tuple[Commit, ...]
    quota: int
    keys: frozenset[str]

    def __call__(self) -> Harvest:
        harvest, keys, environment = Harvest(), set(self.keys), self.bases.known[0]
        for commit in self.commits:
            if len(harvest.admitted) == self.quota:
                break
            name = commit_task_id(environment.repo_id, commit)
            draft = Draft(name, self.source, "history", commit=commit.id)
            harvest.gather(draft, partial(self._admit, draft, commit), environment, keys)
        return harvest

    def _admit(self, draft: Draft, commit: Commit) -> Admitted:
        try:
            before, after = (
                usable(self.bases.repository.tree(c)) for c in (commit.parent, commit.id)
            )
            base = self.bases.for_tree(after, commit.id)
            bench = revision_of(base, with_generated(after, base), commit=commit.id)
        except BuildError as error:
            raise Rejected("cannot_be_built", str(error)) from None
        before = with_generated(before, base)
        require_few_tests(bench, before)
        found = measure_change(base, bench, before, min_cases=2)  # one to show, one to hide
        statement, shown = commit_statement(found, commit)
        return found.admitted(draft, statement, shown)


def commit_task_id(repo_id: str, commit: Commit) -> str:
    """A commit's id fixes both the start tree and the reference."""
    return digest(repo_id, "history", commit.id)
