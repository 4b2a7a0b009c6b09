"""What each repository may still give to the pool."""

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..environments.baseline import Baseline
from ..environments.history import Bases, promising_commits
from ..environments.repositories import Commit
from ..verifiers.growth import split_functions
from ..warehouse.records import Exclusion, FunctionCoverage
from .context import Context, log

HISTORY = "history"


@dataclass
class Supply:
    """A part is its history, or a set of its functions.

    A repository that came only as images has many environments, and they take turns.
    """

    source: str
    environment_id: str
    repo_id: str
    baseline: Baseline
    plots: dict[str, tuple[FunctionCoverage, ...]]
    history: tuple[str, Bases, list[Commit]] | None  # with the source that has it
    spent: set[str] = field(default_factory=set)
    imported: dict[str, str] = field(default_factory=dict)  # those environments, with their sources
    _waiting: deque[tuple[str, set[str]]] = field(default_factory=deque)

    @property
    def parts(self) -> list[str]:
        return [p for p in (*self.plots, *[HISTORY] * bool(self.history)) if p not in self.spent]

    def renew(self) -> None:
        """For a stage that tries harder."""
        self.spent &= {HISTORY}
        self._waiting = deque(
            (name, set()) for name in self.imported if name != self.environment_id
        )

    def take_turn(self, context: Context) -> None:
        """Move on to the next environment that has something left, if there is one."""
        if self._waiting and self.parts:
            self._waiting.append((self.environment_id, self.spent))
        while self._waiting:
            self.environment_id, self.spent = self._waiting.popleft()
            self.source = self.imported[self.environment_id]
            self.baseline = context.baseline(self.environment_id)
            self.plots = _plots(self.baseline)
            if self.parts:
                return


def find_supplies(
    context: Context, known: Collection[str], only: Collection[str] | None, shapes: Collection[str]
) -> dict[str, Supply]:
    """Of several sources for one repository, the last one added gives code, or commits."""
    barred = set(context.store.values(Exclusion, "name"))

    def is_wanted(name: str) -> bool:
        return name not in barred and name not in known and (only is None or name in only)

    rows = [row for row in context.fetch("source_states") if is_wanted(row["repo_id"])]
    repositories = context.repositories() if HISTORY in shapes and rows else {}
    drifted = {row["environment_id"] for row in context.fetch("drifted_environments")}
    wants_code, found = bool(set(shapes) - {HISTORY}), {}
    for repo_id, row in sorted({row["repo_id"]: row for row in rows}.items()):
        baseline = context.baseline(row["environment_id"])
        supply = Supply(row["source"], row["environment_id"], repo_id, baseline, {}, None)
        found[repo_id] = supply
        if row["environment_id"] in drifted:
            log.warning("No tasks from %s, since most of its rechecks fail.", row["source"])
            continue
        supply.plots = _plots(baseline) if wants_code else {}
        if own := [r for r in rows if r["repo_id"] == repo_id and r["source"] in repositories]:
            source, bench = own[-1]["source"], context.bench(own[-1]["environment_id"])
            bases = repositories[source]
            commits = promising_commits(bases.repository, own[-1]["commit"], bench)
            supply.history = (source, replace(bases, commits=tuple(c.id for c in commits)), commits)
    imported: dict[str, dict[str, str]] = {}
    for row in context.fetch("imported_environments") if wants_code else ():
        if is_wanted(row["repo_id"]) and row["environment_id"] not in drifted:
            imported.setdefault(row["repo_id"], {})[row["environment_id"]] = row["source"]
    for repo_id, sources in imported.items():
        last = next(reversed(sources))  # so that the first turn is the first one's
        baseline = context.baseline(last)
        found[repo_id] = Supply(
            sources[last], last, repo_id, baseline, _plots(baseline), None, imported=sources
        )
        found[repo_id].renew()
    return found


def _plots(baseline: Baseline) -> dict[str, tuple[FunctionCoverage, ...]]:
    return {f"{number:04}": functions for number, functions in enumerate(split_functions(baseline))}
