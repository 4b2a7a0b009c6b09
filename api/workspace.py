"""`Workspace`: one method for each command."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import duckdb

from ..datasets.exports import SNAPSHOT
from ..datasets.log_columns import Columns
from ..warehouse.errors import BadInput
from ..warehouse.layout import Layout
from ..warehouse.query import connect
from . import (
    adding,
    calibrating,
    checkpoints,
    compacting,
    comparing,
    diagnosing,
    export_warehouse,
    exporting,
    grading,
    grading_one,
    growing,
    hardening,
    importing,
    importing_rollouts,
    inspecting,
    mix_efficiency,
    overlaying,
    pruning,
    querying,
    rechecking,
    reporting,
    reviewing,
    sampling,
    validating,
)
from .batches import Threads
from .choosing import Selection
from .context import Context
from .export_options import check_snapshot_options
from .kinds import KindInfo, list_kinds
from .live.gym import Bounds, Local, open_gym
from .purging.operation import Purged, purge
from .settings import Settings
from .settings_file import find_settings, overridden, read_settings

if TYPE_CHECKING:
    import polars

Place = str | PathLike[str]


class Workspace:
    """A folder of environments, tasks and rollouts. It is made by the first `add`."""

    def __init__(self, root: Place = "workspace", settings: Settings | Place | None = None) -> None:
        """`settings` is an object or a file; by default the `taskmill.toml` that is found."""
        self.root = Path(root).expanduser().resolve()
        Layout(self.root).refuse_newer()
        if not isinstance(settings, Settings):
            path = find_settings(self.root) if settings is None else Path(settings)
            settings = Settings() if path is None else read_settings(path)
        self.settings = settings
        self._context = Context(Layout(self.root), settings, Threads(settings.worker_count))

    def doctor(self) -> diagnosing.Diagnosis:
        """What works on this machine. The workspace need not exist."""
        return diagnosing.diagnose(self._context)

    def prune(self, *, everything: bool = False) -> pruning.Pruned:
        """Remove taskmill's Docker images that this workspace does not use, or all of them."""
        return pruning.prune(self._context, everything)

    def add(self, *sources: str) -> adding.Added:
        """Build environments. A source that fails is reported and the others go on."""
        return adding.add_sources(self._context, sources)

    def grow(
        self,
        *,
        factor: float | None = None,
        to: int | None = None,
        kinds: Sequence[str] = (),
        catalogue: bool = False,
        model: str | None = None,
        max_usd: float | None = None,
    ) -> growing.Growth:
        """Grow the pool by a factor (the setting, by default) or to a size.

        `model` is a checkpoint that writes faults and statements. None stands for the setting.
        """
        chosen = overridden(self.settings, "pool", model=model, max_usd=max_usd)
        if max_usd is not None and chosen.pool.model is None:
            raise BadInput("A spending cap is for a model. Name a checkpoint with --model.")
        return growing.grow(self._context.under(chosen), factor, to, kinds, catalogue)

    def import_tasks(self, *paths: Place, repositories: Sequence[str] = ()) -> importing.Importing:
        """Read other tools' tasks, and admit those that can be run here."""
        return importing.import_tasks(self._context, [Path(p) for p in paths], repositories)

    def import_rollouts(
        self,
        *paths: Place,
        checkpoint: str,
        task: str | None = None,
        overlay: str | None = None,
        effort: str | None = None,
        group: str | None = None,
        patch: bytes | str | None = None,
        repositories: Sequence[str] = (),
    ) -> importing_rollouts.RolloutImport:
        """Read other harnesses' rollouts and any tasks beside them, and grade what can be."""
        details = importing_rollouts.Details(task, overlay, effort, group, _as_bytes(patch))
        places = [Path(path) for path in paths]
        return importing_rollouts.import_rollouts(
            self._context, places, checkpoint, details, repositories
        )

    def overlay(
        self,
        *,
        to: int | None = None,
        kinds: Sequence[str] = (),
        patch_only: bool = False,
        seed: int | None = None,
    ) -> overlaying.Overlaying:
        """Lay overlays until there are `to`, or else the setting's share of the pool."""
        given = {
            "kinds": list(kinds) or None,
            "patch_only": 1 if patch_only else None,
            "seed": seed,
        }
        chosen = overridden(self.settings, "overlays", **given)
        return overlaying.lay_overlays(self._context.under(chosen), to)

    def constraint_kinds(self) -> list[KindInfo]:
        return list_kinds(self._context)

    def add_checkpoint(
        self,
        name: str,
        *,
        endpoint: str | None = None,
        model: str | None = None,
        key_env: str | None = None,
        run: str | None = None,
        step: int | None = None,
        parent: str | None = None,
        description: str | None = None,
        prompt_price: float | None = None,
        cached_price: float | None = None,
        output_price: float | None = None,
        efforts: Sequence[str] = (),
        tools: str | None = None,
        functions: str | None = None,
        sampling: Mapping[str, Any] | None = None,
        live: bool | None = None,
    ) -> dict[str, Any]:
        """Add a checkpoint, or change what is given of one. Prices are for a million tokens."""
        checkpoints.add_checkpoint(
            self._context,
            name,
            efforts,
            sampling,
            endpoint=endpoint,
            model=model,
            key_variable=key_env,
            run=run,
            step=step,
            parent=parent,
            description=description,
            usd_per_million_prompt_tokens=prompt_price,
            usd_per_million_cached_tokens=cached_price,
            usd_per_million_output_tokens=output_price,
            tools=tools,
            functions=functions,
            live=live,
        )
        return self._checkpoint(name)

    def checkpoints(self) -> list[dict[str, Any]]:
        return self._context.fetch("checkpoints")

    def retire_checkpoint(self, name: str) -> dict[str, Any]:
        checkpoints.retire_checkpoint(self._context, name)
        return self._checkpoint(name)

    def _checkpoint(self, name: str) -> dict[str, Any]:
        return next(row for row in self.checkpoints() if row["checkpoint"] == name)

    def rollout(
        self,
        checkpoint: str,
        *,
        tasks: Sequence[str] = (),
        kinds: Sequence[str] = (),
        efforts: Sequence[str] = (),
        prompts: int | None = None,
        group_size: int | None = None,
        concurrency: int | None = None,
        max_usd: float | None = None,
    ) -> sampling.Sampling:
        """Sample the rollouts that are missing, and grade them. None stands for the setting."""
        chosen = overridden(
            self.settings,
            "rollouts",
            prompts=prompts,
            group_size=group_size,
            concurrency=concurrency,
            max_usd=max_usd,
        )
        selection = Selection(tasks, kinds, efforts)
        return sampling.sample_rollouts(self._context.under(chosen), checkpoint, selection)

    def compare(
        self, a: str, b: str, *, effort: str | None = None, reported: bool = False
    ) -> comparing.Comparison:
        """Raises Refused if the two share no task. `reported` takes other tools' verdicts."""
        return comparing.compare(self._context, a, b, effort, reported)

    def grade(
        self,
        task: str,
        patch: bytes | str | None = None,
        *,
        answer: str | None = None,
        script: str | None = None,
        overlay: str | None = None,
        trajectory: Place | None = None,
    ) -> grading_one.Graded:
        """Grade one submission with the task's current verifier. Nothing is stored.

        `trajectory` is a harness's file of one rollout. Its own submission is the default.
        """
        path = None if trajectory is None else Path(trajectory)
        return grading_one.grade_one(
            self._context, task, _as_bytes(patch), answer, script, overlay, path
        )

    def grade_rollouts(self, checkpoint: str | None = None) -> dict[str, int]:
        """Grade stored rollouts that lack a current verdict. Returns counts by outcome."""
        return grading.grade_rollouts(self._context, checkpoint)

    def harden(
        self,
        *,
        rounds: int | None = None,
        checkpoints: Sequence[str] = (),
        judge: str | None = None,
        minutes: float | None = None,
        max_usd: float | None = None,
    ) -> hardening.Hardening:
        """Find wrong verdicts, mend their verifiers and regrade. None stands for the setting."""
        chosen = overridden(self.settings, "harden", rounds=rounds, judge=judge, minutes=minutes)
        chosen = overridden(chosen, "rollouts", max_usd=max_usd)
        return hardening.harden(self._context.under(chosen), checkpoints)

    def confirm_finding(self, finding: str, *, note: str | None = None) -> reviewing.Overruled:
        """Raises Refused if the gate does not allow the version that would follow."""
        return reviewing.review(self._context, finding, "confirmed", note)

    def dismiss_finding(self, finding: str, *, note: str | None = None) -> reviewing.Overruled:
        return reviewing.review(self._context, finding, "dismissed", note)

    def rollback(self, task: str, *, to: int | None = None) -> reviewing.Overruled:
        """Make another version of a task's verifier the current one: by default its parent."""
        return reviewing.rollback(self._context, task, to)

    def frontier(
        self,
        checkpoint: str | None = None,
        *,
        lambdas: Mapping[str, float] | None = None,
        reset: bool = False,
        dry_run: bool = False,
        plot: Place | None = None,
    ) -> calibrating.Calibrating:
        """Store the frontier's slopes as lambda. Raises Refused if there is too little data.

        `lambdas` go before the slopes, and without a checkpoint nothing is fitted beside them.
        """
        path = None if plot is None else Path(plot)
        return calibrating.calibrate(self._context, checkpoint, lambdas or {}, reset, dry_run, path)

    @staticmethod
    def efficiency(
        *logs: Place | tuple[str, Place],
        baseline: str,
        tokens_per_step: float | Mapping[Any, float] | None = None,
        loss_columns: Sequence[str] = (),
        tokens_column: str | None = None,
        step_column: str | None = None,
        mix_column: str | None = None,
        plot: Place | None = None,
    ) -> mix_efficiency.Efficiency:
        """Each mix's token efficiency. A log is a file, or a mix's name and its file.

        `tokens_per_step` is one number, or one for each mix's name and under None for the rest.
        """
        named = [log if isinstance(log, tuple) else (None, log) for log in logs]
        if not isinstance(tokens_per_step, Mapping):
            tokens_per_step = {} if tokens_per_step is None else {None: tokens_per_step}
        return mix_efficiency.measure_efficiency(
            [(name, Path(path)) for name, path in named],
            baseline,
            tokens_per_step,
            Columns(loss_columns, tokens_column, step_column, mix_column),
            None if plot is None else Path(plot),
        )

    def validate(
        self, *, recheck: int | Literal["all"] | None = None, accept: bool = False
    ) -> validating.Gate:
        """Quarantine the bad rows. `recheck` first runs this many tasks again, to find drift.

        With `accept`, the rows in quarantine stay there and no longer count against the gate.
        """
        found = None if recheck is None else rechecking.recheck_sample(self._context, recheck)
        return replace(validating.validate(self._context, accept), rechecked=found)

    def report(self, path: Place | None = None, *, max_mb: float | None = None) -> Path:
        """To stay under `max_mb`, it leaves out the details of the least notable tasks."""
        return reporting.write_report(self._context, None if path is None else Path(path), max_mb)

    def compact(self) -> compacting.Compaction:
        """Merge each table's small parts. Readers are not disturbed."""
        return compacting.compact(self._context)

    def purge(self, repository: str, *, yes: bool = False) -> Purged:
        """Remove all of a repository, and refuse it from then on. Without `yes`, only say what.

        `repository` is a `repo_id`, a source, or `owner/name`.
        """
        return purge(self._context, repository, yes)

    def export(
        self,
        format: str | None = None,
        folder: Place | None = None,
        *,
        manifest: Place | None = None,
        where: str | None = None,
        efforts: Sequence[str] | None = None,
        checkpoints: Sequence[str] | None = None,
        base: str | None = None,
        mix: str | None = None,
        keep_failed_groups: bool = False,
        include_search: bool = False,
        max_staleness: int | None = None,
        image_prefix: str | None = None,
        include_answers: bool = False,
        without_attempts: bool = False,
    ) -> exporting.Export | export_warehouse.Snapshot:
        """Raises Refused if the quality gate fails, or if there is nothing to export.

        A `manifest` takes the place of the format and the options, and makes its export again.
        The format `warehouse` is a snapshot for analysts. It takes only the last two options, and
        is written whatever the gate says.
        """
        place = None if folder is None else Path(folder).resolve()
        given = {
            "where": where,
            "efforts": efforts,
            "checkpoints": checkpoints,
            "base": base,
            "mix": mix,
            "keep_failed_groups": keep_failed_groups,
            "include_search": include_search,
            "max_staleness": max_staleness,
            "image_prefix": image_prefix,
        }
        if format == SNAPSHOT:
            check_snapshot_options(given, manifest is not None)
            return export_warehouse.export_warehouse(
                self._context, place, include_answers, without_attempts
            )
        if include_answers or without_attempts:
            flag = "--include-answers" if include_answers else "--without-attempts"
            raise BadInput(f"{flag} is only for the {SNAPSHOT} format. Leave it out.")
        return exporting.export(self._context, format, place, manifest, **given)

    def gym(
        self,
        manifest: Place | None = None,
        *,
        base: str | None = None,
        max_episodes: int = Bounds.episodes,
        max_requests: int = Bounds.requests,
        idle_seconds: float = Bounds.idle_seconds,
    ) -> Local:
        """Environments and rewards for a trainer, pinned to an export or to this moment.

        Close it, or use it in a `with`.
        """
        path = None if manifest is None else Path(manifest)
        return open_gym(self._context, path, base, Bounds(max_episodes, max_requests, idle_seconds))

    def checkout(
        self,
        task: str,
        folder: Place,
        *,
        overlay: str | None = None,
        effort: str = "medium",
        image: bool | None = None,
    ) -> inspecting.Checkout:
        """Write what the agent would see. By default, a task that runs in Docker gets an image."""
        return inspecting.checkout(self._context, task, Path(folder), overlay, effort, image)

    def show(self, id: str) -> dict[str, Any]:
        return inspecting.show(self._context, id)

    def connect(self) -> duckdb.DuckDBPyConnection:
        """An in-memory connection with every view. Holding it blocks nothing."""
        return connect(self._context.layout)

    def sql(self, query: str, /, **parameters: Any) -> "polars.DataFrame":
        """`query` is SQL or the name of a named query. `parameters` fill in its `$names`."""
        return querying.frame(self._context, query, parameters)


def _as_bytes(patch: bytes | str | None) -> bytes | None:
    return patch.encode(errors="surrogateescape") if isinstance(patch, str) else patch
