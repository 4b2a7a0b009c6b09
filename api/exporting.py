"""The `export` operation."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..datasets.exports import FORMATS, Format
from ..datasets.exports.choosing import choose, without_local_paths
from ..datasets.exports.finishing import finish
from ..datasets.exports.job import Job
from ..datasets.exports.manifest import Manifest, Options, Reasons, Runtime
from ..datasets.exports.mixes import Reached
from ..datasets.exports.plan import Plan, planning
from ..datasets.exports.spool import Spool
from ..warehouse.drafts import drafting
from ..warehouse.errors import BadInput, Refused
from ..warehouse.ids import digest
from ..warehouse.layout import publishing, require_vacant
from ..warehouse.records import RECORDS, Exported, Rollout
from .complying import check_rollouts
from .context import Context, log
from .copying import copying, record_copy, repositories
from .export_options import check_options, flags_in, format_named, options_of
from .export_rows import StoredRows
from .manifests import read_manifest, require_unpurged
from .remaking import check_same, libraries, require_own, withdrawn_since
from .rewarding import store_cost_penalties
from .terms import terms_of
from .validating import validate
from .witnesses import recheck_witnesses


@dataclass(frozen=True)
class Export:
    folder: Path
    format: str
    rows: Mapping[str, int]
    left_out: Reasons
    marked: Reasons
    mix: tuple[Reached, ...]
    uncalibrated: tuple[str, ...]  # the effort levels whose lambda is
    identical: bool | None  # to the export whose manifest was given; None without one
    withdrawn: Mapping[str, str]  # why each task or overlay of that export did not come back


def export(
    context: Context,
    format: str | None,
    folder: Path | None,
    manifest: str | os.PathLike[str] | None = None,
    **given: Any,
) -> Export:
    """Without a folder, into the workspace under a name made from the contents.

    The other keywords are the fields of `Options`.
    """
    options = options_of(given)
    earlier = None if manifest is None else _earlier(Path(manifest), format, options)
    kind = format_named(earlier.format if earlier else format)
    if folder is not None:
        require_vacant(folder)
    with copying(context):
        if earlier:
            require_unpurged(context, earlier)
            require_own(context, earlier)
        else:
            check_options(context, kind, options)
        return _export(context, kind, folder, options, earlier)


def _export(
    context: Context, kind: Format, folder: Path | None, options: Options, earlier: Manifest | None
) -> Export:
    # The rest reads the store as it is at one moment, so it need not keep other writers waiting.
    with context.store.writing():
        seen = context.store.moment(Rollout)  # `serve` goes on storing them while the gate runs
        _pass_gate(context)
        wanted = earlier or replace(_wanted(context, kind.name, options), rollouts_until=seen)
    parent = context.layout.exports if folder is None else folder.parent
    with drafting(parent) as scratch:
        made = _write(context, wanted, scratch, is_again=earlier is not None)
        identical = earlier and check_same(earlier, made)
        target = folder or parent / _name(made)
        record_copy(context, made.format, target, repositories(context, made.verifiers))
        if folder or not target.exists():
            os.replace(scratch / "export", target)
    levels = () if kind.imitates else made.terms.levels
    uncalibrated = tuple(level.effort.name for level in levels if not level.calibrated)
    return Export(
        *(target, made.format, made.rows, made.left_out, made.marked, made.reached),
        *(uncalibrated, identical, made.withdrawn),
    )


def export_latest(context: Context) -> Export:
    """The refresh flow's export, to which `exports/latest` then links."""
    made, latest = export(context, "hf", None), context.layout.exports / "latest"
    with publishing(latest) as draft:
        os.symlink(made.folder.name, draft)
    return replace(made, folder=latest)


def _earlier(path: Path, format: str | None, options: Options) -> Manifest:
    manifest = read_manifest(path)
    if flags := flags_in(options):
        raise BadInput(f"The manifest has all the options. Leave out {', '.join(flags.values())}.")
    if format not in (None, manifest.format):
        raise BadInput(f"The manifest is of the format {manifest.format}. Leave out {format}.")
    return manifest


def _pass_gate(context: Context) -> None:
    check_rollouts(context, None)
    recheck_witnesses(context)
    if not (gate := validate(context)).passed:
        raise Refused(
            f"Nothing was exported, because the quality gate fails. {' '.join(gate.reasons)} "
            "`taskmill validate` names the rows."
        )
    if count := gate.newly_quarantined:
        log.warning(
            "The quality gate has quarantined %d rows. `taskmill validate` says why.", count
        )
    store_cost_penalties(context)


def _wanted(context: Context, format: str, options: Options) -> Manifest:
    settings = context.settings
    return Manifest(
        format=format,
        taskmill=version("taskmill"),
        # That an export was recorded does not make the next one differ.
        moment=context.store.moment(*(record for record in RECORDS if record is not Exported)),
        options=options,
        mix=None if options.mix is None else settings.mixes[options.mix],
        terms=terms_of(context, options.base, options.efforts),
        runtime=Runtime(settings.sandbox.docker_image, context.limits),
        verifiers={},
    )


def _write(context: Context, wanted: Manifest, scratch: Path, is_again: bool) -> Manifest:
    log.info("Writing the export")
    format, where = FORMATS[wanted.format], None if is_again else wanted.options.where
    asks = where is not None
    needs = {"rollouts": format.rollouts or asks, "every_view": asks}
    until = wanted.rollouts_until
    with planning(context.layout, wanted.moment, scratch, until=until, **needs) as connection:
        if where is not None:
            options = replace(wanted.options, where=without_local_paths(where))
            wanted = replace(wanted, options=options, chosen=choose(connection, where))
        plan = Plan(connection, format, wanted)
        if is_again:
            withdrawn = withdrawn_since(context, wanted, plan)
            wanted, plan.withdrawn = replace(wanted, withdrawn=withdrawn), withdrawn.keys()
        with closing(Spool(context.layout, scratch / "spool", plan.ids)) as spool:
            rows = StoredRows(context, format, wanted, plan, spool)
            folder = scratch / "export"
            job = Job(folder, wanted.terms, wanted.options, wanted.runtime, wanted.moment, rows)
            job.folder.mkdir()
            job.tally.left_out.update(plan.left_out)
            format.write(job)
    return finish(job, format, replace(wanted, taskmill=version("taskmill"), libraries=libraries()))


def _name(made: Manifest) -> str:
    """A later moment alone, with nothing in the export changed, makes no new one."""
    timeless = replace(made, moment=datetime.fromtimestamp(0, UTC), rollouts_until=None)
    return f"{made.format}-{digest(timeless.to_json())}"
