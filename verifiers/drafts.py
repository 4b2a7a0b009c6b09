"""What every kind of task has in common on its way into the pool: its rows, or its rejection."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..environments.baseline import Baseline
from ..environments.candidates import SHAPES
from ..environments.git import make_patch
from ..environments.trees import Tree
from ..environments.workbench import Workbench
from ..warehouse.records import Case, Environment, Record, Rejection, Site, Task, Verifier
from .changes import Change
from .rejections import Rejected


@dataclass(frozen=True)
class Admitted:
    task: Task
    verifier: Verifier
    needs: tuple[Record, ...] = ()  # a revision, with its baseline


@dataclass(frozen=True)
class Draft:
    task_id: str
    source: str
    shape: str
    operator: str | None = None
    sites: tuple[Site, ...] = ()
    commit: str | None = None
    external_id: str | None = None

    @property
    def kind(self) -> str:
        return SHAPES.get(self.shape) or self.shape.removeprefix("imported_")

    def bare_task(self, repo_id: str, keys: Iterable[str], **fields: Any) -> Task:
        return Task(
            task_id=self.task_id,
            external_id=self.external_id,
            source=self.source,
            repo_id=repo_id,
            kind=self.kind,
            shape=self.shape,
            operator=self.operator,
            sites=self.sites,
            keys=tuple(dict.fromkeys(keys)),
            **fields,
        )

    def task(self, bench: Workbench, start: Tree, solved: Tree, keys: Iterable[str]) -> Task:
        task = self.bare_task(
            bench.environment.repo_id,
            keys,
            environment_id=bench.environment.environment_id,
            start_patch=make_patch(bench.tree, start),
        )
        return with_reference(task, start, solved)

    def verifier(self, statement: str, reason: str, **checks: Any) -> Verifier:
        return Verifier(
            task_id=self.task_id,
            verifier_version=1,
            parent_version=None,
            reason=reason,
            statement=statement,
            **checks,
        )

    def tested(
        self, statement: str, baseline: Baseline, failing: Sequence[str], shown: Iterable[Case]
    ) -> Verifier:
        hidden = set(failing)
        return self.verifier(
            statement,
            "The repository's stable tests and the public calls recorded under them.",
            fail_to_pass=tuple(failing),
            pass_to_pass=tuple(name for name in baseline.stable if name not in hidden),
            case_ids=baseline.recorded_ids,
            shown_case_ids=tuple(case.case_id for case in shown),
        )

    def rejection(self, environment: Environment | None, rejected: Rejected) -> Rejection:
        return Rejection(
            candidate_id=self.task_id,
            source=self.source,
            environment_id=environment and environment.environment_id,
            kind=self.kind,
            shape=self.shape,
            operator=self.operator,
            path=self.sites[0].path if self.sites else None,
            function=self.sites[0].function if self.sites else None,
            commit=self.commit,
            reason=rejected.reason,
            detail=rejected.detail,
        )


def with_reference(task: Task, start: Tree, solved: Tree) -> Task:
    """With the patch and its size. Functions are counted in Python, and new tests are not."""
    change = Change(start, solved)
    # Where taskmill broke the functions itself, nothing need be parsed to find them.
    sites = task.sites if task.operator or task.kind == "write-tests" else tuple(change.sites)
    is_counted = bool(change.python) and task.kind != "write-tests"
    return replace(
        task,
        sites=task.sites or sites,
        reference_patch=make_patch(start, solved),
        reference_lines=sum(len(file.added) + len(file.removed) for file in change.files),
        reference_functions=len(sites) if is_counted else None,
        reference_files=len(change.files),
    )
