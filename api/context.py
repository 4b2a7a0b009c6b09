"""What every operation needs: the store, the settings, and rows turned into runnable things."""

import copy
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from ..environments.baseline import Baseline
from ..environments.building import Builder
from ..environments.history import Bases
from ..environments.installers import BuildError
from ..environments.recipes import Recipe
from ..environments.sandboxes import Limits, Sandbox, choose_sandbox
from ..environments.sandboxes.fetching import ImageStore
from ..environments.sources import clone_of, open_repository, parse_source
from ..environments.workbench import Workbench
from ..verifiers.drafts import Admitted
from ..verifiers.in_image import ImageProblem
from ..verifiers.problems import Problem
from ..warehouse.errors import BadInput, Refused
from ..warehouse.layout import Layout
from ..warehouse.query import Views
from ..warehouse.records import (
    BaselineTest,
    Case,
    Environment,
    FunctionCoverage,
    Record,
    Task,
    Verifier,
)
from ..warehouse.store import Store
from .batches import BatchRunner, R, run_batch
from .purged import purged_names
from .seats import DeskOpener, Seat
from .settings import Settings

# INFO is passing progress. WARNING is something that the user should still see afterwards.
log = logging.getLogger("taskmill")


class Context:
    def __init__(self, layout: Layout, settings: Settings, run_batches: BatchRunner) -> None:
        self.layout, self.settings, self.run_batches = layout, settings, run_batches
        self.store, self.views = Store(layout), Views(layout)
        self.open_desk: DeskOpener = Seat.open
        self._benches: dict[str, Workbench] = {}

    def under(self, settings: Settings) -> "Context":
        """The same store and workbenches, with other settings."""
        other = copy.copy(self)
        other.settings = settings
        return other

    @cached_property
    def sandbox(self) -> Sandbox:
        sandbox = choose_sandbox(self.settings.sandbox.backend, self.settings.sandbox.docker_image)
        if not sandbox.isolated:
            log.warning(
                "Using the process sandbox, which isolates nothing. It runs only your own sources "
                "and edits that taskmill made. `taskmill doctor` says how to get isolation."
            )
        return sandbox

    @property
    def limits(self) -> Limits:
        chosen = self.settings.sandbox
        return Limits(chosen.memory_mb, chosen.processes, chosen.disk_mb, chosen.output_mb)

    @property
    def builder(self) -> Builder:
        secrets = (name for table in self.settings.source.values() for name in table.secrets or ())
        barred = {"withheld": frozenset(secrets), "refused": purged_names(self)}
        return Builder(self.layout, self.sandbox, self.limits, self.images, **barred)

    @property
    def images(self) -> ImageStore:
        return ImageStore(self.settings.images.pull, self.settings.images.disk_gb)

    def isolation_problem(self, what: str) -> str | None:
        if self.sandbox.isolated or self.settings.sandbox.allow_unisolated_code:
            return None
        return (
            f"{what} would run with your permissions, since the {self.sandbox.name} sandbox "
            "isolates nothing. Install bubblewrap or Docker (see `taskmill doctor`) and leave "
            'sandbox.backend at "auto", or if you trust the code set '
            "`allow_unisolated_code = true` under [sandbox] in taskmill.toml."
        )

    def require_isolation(self, what: str) -> None:
        if problem := self.isolation_problem(what):
            raise BadInput(problem)

    def run_in_order(self, batches: Sequence[Callable[[], R]]) -> Iterator[R]:
        """For results whose order decides what is stored, so that timing cannot."""
        ready, due = {}, 0
        for number, result in self.run_batches(run_batch, list(enumerate(batches))):
            ready[number] = result
            while due in ready:
                yield ready.pop(due)
                due += 1

    def store_tasks(self, admitted: Sequence[Admitted], others: Iterable[Record]) -> None:
        needs = [row for found in admitted for row in found.needs]
        verifiers, tasks = [a.verifier for a in admitted], [a.task for a in admitted]
        self.store.append([*needs, *verifiers, *tasks, *others])

    def fetch(self, query: str, **given: Any) -> list[dict[str, Any]]:
        return self.views.fetch(query, **given)

    def bench(self, environment_id: str) -> Workbench:
        if environment_id not in self._benches:
            (environment,) = self.store.read(Environment, environment_id=environment_id)
            self._benches[environment_id] = self.builder.bench(environment)
        return self._benches[environment_id]

    def baseline(self, environment_id: str) -> Baseline:
        return self._baselines([environment_id], ())[environment_id]

    def _baselines(self, ids: Collection[str], case_ids: Collection[str]) -> dict[str, Baseline]:
        """With all recorded cases, and these of the generated ones."""
        read = partial(self.store.read, environment_id=ids)
        cases = read(Case, origin="recorded") + read(Case, origin="generated", case_id=case_ids)
        tables: list[dict[str, list[Any]]] = []
        for rows in (read(BaselineTest), read(FunctionCoverage), cases):
            tables.append({name: [] for name in ids})
            for row in rows:
                tables[-1][row.environment_id].append(row)
        return {name: Baseline(*(tuple(table[name]) for table in tables)) for name in ids}

    def repositories(self) -> dict[str, Bases]:
        """The workspace's sources whose history can be reached."""
        found = {}
        for row in (row for row in self.fetch("source_states") if row["commit"]):
            recipe = Recipe.parse(row["recipe"])
            try:
                source = parse_source(row["source"])
                is_here = source.kind != "git" or clone_of(source, self.layout.cache).is_dir()
                with self.builder.access(Recipe() if is_here else recipe):
                    repository = open_repository(source, self.layout.cache)
            except (BadInput, BuildError) as error:
                log.warning("The history of %s is out of reach. %s", row["source"], error)
                continue
            if repository and repository.resolve(row["commit"]):
                own = self.bench(row["environment_id"]).environment
                # Built again, an image would have another id, and so be another environment.
                read = partial(self.store.read, repo_id=own.repo_id, recipe=own.recipe)
                others = [e for e in read(Environment) if not e.base_id] if own.image else []
                found[row["source"]] = Bases(
                    self.builder, repository, own.repo_id, recipe, (own, *others), ()
                )
        return found

    def _with_verifiers(
        self, task_ids: Collection[str], pinned: Mapping[str, int] | None
    ) -> list[tuple[Task, Verifier]]:
        if not task_ids:
            return []
        if pinned is None:
            states = self.fetch("task_states", task_ids=list(task_ids))
            pinned = {state["task_id"]: state["verifier_version"] for state in states}
        verifiers = {
            verifier.task_id: verifier
            for verifier in self.store.read(Verifier, task_id=task_ids)
            if pinned.get(verifier.task_id) == verifier.verifier_version
        }
        return [(task, verifiers[task.task_id]) for task in self.store.read(Task, task_id=task_ids)]

    def problems(
        self, task_ids: Collection[str], pinned: Mapping[str, int] | None = None
    ) -> dict[str, Problem]:
        """Each task that runs in one of our environments, with its current or pinned verifier."""
        found = self._with_verifiers(task_ids, pinned)
        pairs = [(t, v, t.environment_id) for t, v in found if t.environment_id]
        case_ids = {i for _, v, _ in pairs if v.parent_version for i in v.case_ids}
        baselines = self._baselines({name for _, _, name in pairs}, case_ids)
        if new := baselines.keys() - self._benches.keys():
            builder = self.builder
            for environment in self.store.read(Environment, environment_id=new):
                self._benches.setdefault(environment.environment_id, builder.bench(environment))
        return {t.task_id: Problem(t, v, self.bench(name), baselines[name]) for t, v, name in pairs}

    def problem(self, task_id: str) -> Problem | ImageProblem:
        """Any one task that can be run."""
        if not (found := self.runnable([task_id])):
            (row,) = self.fetch("show_task", id=task_id)
            raise Refused(f"Task {task_id} is {row['status']}. {row['status_reason']}")
        return found[task_id]

    def runnable(
        self, task_ids: Collection[str], pinned: Mapping[str, int] | None = None
    ) -> dict[str, Problem | ImageProblem]:
        """As `problems`, and also those that run in an image of their own."""
        ours = self.problems(task_ids, pinned)
        others = self._with_verifiers(set(task_ids) - ours.keys(), pinned)
        return {
            **ours,
            **{t.task_id: ImageProblem(t, v, self.limits, self.images) for t, v in others},
        }

    def resolve(self, prefix: str, *kinds: str) -> tuple[str, str]:
        """The kind and the whole id of the one thing whose id starts like this.

        A task also goes by its whole external id.
        """
        wanted = prefix.strip().lower()
        found = self.fetch("find_id", prefix=wanted, kinds=list(kinds)) if wanted else []
        if len(found) > 1:
            options = ", ".join(f"{row['kind']} {row['id']}" for row in found)
            raise BadInput(f"{prefix!r} starts several ids ({options}). Give more of it.")
        if not found:
            raise BadInput(
                f"No {' or '.join(kinds)} has the id {prefix!r}. "
                f'List some with: taskmill sql "select {kinds[0]}_id from {kinds[0]}s limit 10"'
            )
        return found[0]["kind"], found[0]["id"]
