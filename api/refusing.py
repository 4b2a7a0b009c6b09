"""Keeps purged repositories out of `add`, a refresh and `import`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..environments.pools import Pool
from ..environments.sources import Source, fetched_to
from ..warehouse.errors import Refused
from ..warehouse.purge_rules import Mentions
from ..warehouse.records import BadRow
from .context import Context, log
from .purged import Refusals, origin_of, refusal
from .purging.files import delete


def refused_sources(context: Context, names: Iterable[str]) -> dict[str, str]:
    """Those that are known to be of a purged repository, each with the message."""
    refusals = Refusals.of(context)
    found = {name: refusal(purged) for name in names if (purged := refusals.of_source(name))}
    for name, message in found.items():
        log.warning("Skipped %s. %s", name, message)
    return found


def remember_refused(context: Context, source: Source, repo_id: str) -> None:
    """For the writer. A source that turned out to be a purged repository is not fetched again."""
    if folder := fetched_to(source, context.layout.cache):
        delete(folder)
    origin = origin_of(source.name)
    for purge in context.store.purges().values():
        if repo_id in purge.repo_ids and origin not in purge.origins:
            origins = tuple(sorted([*purge.origins, origin]))
            context.store.append([replace(purge, sequence=purge.sequence + 1, origins=origins)])


def admissible(context: Context, pool: Pool, repositories: Sequence[Source]) -> Pool:
    """Raises Refused if it had nothing else, or if one of the clones is a purged repository's."""
    refusals = Refusals.of(context)
    for source in repositories:
        if purged := refusals.of_source(source.name):
            raise Refused(f"{source.name}: {refusal(purged)}")
    left, purged = without_purged(context, pool)
    if purged and not left.tasks:
        raise Refused(f"Nothing was imported. {refusal(purged[0])}")
    return left


def without_purged(context: Context, pool: Pool) -> tuple[Pool, list[str]]:
    """With the repository of each task that was left out."""
    refusals = Refusals.of(context)
    whose = [refusals.of_task(row) for row in pool.tasks]
    tasks = [row for row, purged in zip(pool.tasks, whose, strict=True) if not purged]
    purged = list(filter(None, whose))
    mention_left_out("Tasks", purged)
    return replace(pool, tasks=tasks, bad_rows=storable(context, pool.bad_rows)), purged


def storable(context: Context, bad_rows: Sequence[BadRow]) -> list[BadRow]:
    """Those that a purge would not remove."""
    if not (bad_rows and (purges := context.store.purges().values())):
        return list(bad_rows)
    names = {name for p in purges for name in (*p.repo_ids, *p.origins)}
    others = [row["repo_id"] for row in context.fetch("repositories", task_ids=None)]
    mentions = Mentions(names, (), others)
    found = [row for row in bad_rows if not any(map(mentions, (row.file, row.place, row.reason)))]
    if left_out := len(bad_rows) - len(found):
        log.warning("Bad rows that name a purged repository, and are not stored: %d.", left_out)
    return found


def mention_left_out(what: str, purged: Sequence[str]) -> None:
    for name in sorted(set(purged)):
        log.warning("%s left out: %d. %s", what, purged.count(name), refusal(name))
