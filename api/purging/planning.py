"""Finds all that a purge would do. It changes nothing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from packaging.requirements import InvalidRequirement, Requirement

from ...environments.installers import without_credentials
from ...environments.interpreters import PYTHON_VERSION
from ...environments.sandboxes.base import library_names
from ...environments.sandboxes.removal import Images, Wanted, find_images
from ...environments.sources import repository_name
from ...warehouse.errors import Fault
from ...warehouse.generations import Hold
from ...warehouse.purge_rules import Mentions
from ...warehouse.query import fetch, stream
from ...warehouse.records import Copy, Environment, Exported, Purge, Use
from ...warehouse.removal import Removal
from ..context import Context
from ..copying import REPORT
from ..purged import Refusals, statement_mark, task_mark
from .files import Files, find_files
from .naming import Repository, find_repository, unknown

_NAMED_IN_TEXT = ("task", "external", "environment", "overlay", "rollout", "finding")


@dataclass(frozen=True)
class Plan:
    repository: Repository
    record: Purge  # with all that earlier tries found
    rows: Removal
    files: Files
    images: Images
    engine_problem: str | None  # if none answers, though one may have its images
    exports: list[Exported]
    barred_twins: list[str]
    unplaced: int  # imported rollouts that name no task of any known repository
    is_repeat: bool  # of a purge that had ended


def plan_purge(context: Context, connection: duckdb.DuckDBPyConnection, text: str) -> Plan:
    purges, sources = context.store.purges(), fetch(connection, "purge/sources")
    repository = find_repository(text, sources, list(purges.values()))
    names, earlier = sorted(repository.repo_ids), purges.get(repository.repo_id)
    record = _with_marks(connection, repository, earlier)
    waiting, unplaced = _waiting(connection, record)
    found = fetch(connection, "purge/ids", names=names, waiting=waiting)
    ids = {row["kind"]: frozenset(row["ids"]) for row in found}
    named = [name for kind in _NAMED_IN_TEXT for name in ids.get(kind, ())]
    rows = Removal(ids, Mentions([*names, *repository.origins], named, repository.others))
    with Hold(context.layout) as tables:
        rows.survey(tables)
    if not (repository.is_known or repository.origins or waiting):
        raise unknown(text, repository)

    environments = context.store.read(Environment)
    others = [e for e in environments if e.environment_id not in ids.get("environment", ())]
    own = [e for e in environments if e.repo_id in names]
    images = fetch(connection, "purge/images", names=names)
    libraries = (Path(name).stem for e in own if not e.image for name in library_names(e)[:1])
    record = replace(
        record,
        image_ids=_joined(record.image_ids, [row["image"] for row in images if row["is_own"]]),
        libraries=_joined(record.libraries, list(libraries)),
    )
    base, pythons = context.settings.sandbox.docker_image, {e.python for e in environments}
    theirs = {row["image"] for row in images if not row["is_own"]}
    wanted = Wanted(
        names, record.image_ids, record.libraries, base, theirs, others, {PYTHON_VERSION, *pythons}
    )
    on_engine, engine_problem = _images(context, wanted)

    exported = context.store.read(Exported)
    inside = [row for row in exported if not Path(row.path).is_absolute()]
    is_repeat = bool(earlier and earlier.finished and not rows.parts)
    files = find_files(
        context.layout,
        others,
        [row["source"] for row in sources if row["source"] and row["repo_id"] not in names],
        ids.get("task", frozenset()),
        {context.layout.root / row.path for row in inside if row.format == REPORT},
        with_mixed=not is_repeat,
    )
    exports = list({r.export_id: r for r in exported if set(names) & set(r.repo_ids)}.values())
    uses = fetch(connection, "purge/uses", names=names, rollouts=list(ids.get("rollout", ())))
    copies = [
        *(Copy(row.format, row.path) for row in exports if row not in inside),
        *(Copy("source", name) for name in repository.sources),
        *(Copy("registry", r["image_digest"]) for r in images if r["is_own"] and r["image_digest"]),
        *(Copy("model server", without_credentials(e)) for u in uses if (e := u.pop("endpoint"))),
        *(Copy("Prefect server", row["server"]) for row in fetch(connection, "purge/servers")),
        *_dependants(others, names),
    ]
    record = replace(
        record,
        image_ids=_joined(record.image_ids, [image.id for image in on_engine.own]),
        checkpoints=tuple(Use(**row) for row in uses) or record.checkpoints,
        copies=tuple(dict.fromkeys([*record.copies, *copies])),
    )
    twins = [row["task_id"] for row in fetch(connection, "purge/barred_twins", names=names)]
    return Plan(
        *(repository, record, rows, files, on_engine, engine_problem, exports, twins),
        *(unplaced, is_repeat),
    )


def _joined(earlier: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    return tuple(sorted({*earlier, *new}))


def _with_marks(
    connection: duckdb.DuckDBPyConnection, repository: Repository, earlier: Purge | None
) -> Purge:
    names = sorted(repository.repo_ids)
    record = earlier or Purge(repo_id=repository.repo_id, sequence=0, repo_ids=())
    tasks = [task_mark(row["name"]) for row in fetch(connection, "purge/task_names", names=names)]
    statements = [
        statement_mark(text)
        for batch in stream(connection, "purge/statements", names=names)
        for text in batch["statement"].to_pylist()
    ]
    return replace(
        record,
        repo_ids=tuple(names),
        origins=tuple(sorted(repository.origins)),
        task_marks=_joined(record.task_marks, tasks),
        statement_marks=_joined(record.statement_marks, statements),
    )


def _waiting(connection: duckdb.DuckDBPyConnection, record: Purge) -> tuple[list[str], int]:
    """Of the rollouts that have no task: the repository's, and how many others there are."""
    refusals, every, own = Refusals([record]), set[str](), set[str]()
    for batch in stream(connection, "purge/waiting"):
        for row in batch.to_pylist():
            every.add(row["rollout_id"])
            if refusals.of_rollout(row["external_id"], row["prompt"]):
                own.add(row["rollout_id"])
    return sorted(own), len(every - own)


def _images(context: Context, wanted: Wanted) -> tuple[Images, str | None]:
    try:
        return find_images(wanted), None
    except Fault as error:
        has_built = (context.layout.cache / "images").exists()
        is_in_use = has_built or context.settings.sandbox.backend == "docker"
        return Images(), str(error) if wanted.ids or (wanted.libraries and is_in_use) else None


def _dependants(others: Sequence[Environment], names: Sequence[str]) -> Iterator[Copy]:
    """Their tests need it installed, so their virtual environments and images keep a release."""
    for repo_id, line in sorted({(e.repo_id, line) for e in others for line in e.lock}):
        with suppress(InvalidRequirement):
            if repository_name(Requirement(line).name) in names:
                yield Copy("dependency", f"{line}, installed for {repo_id}")
