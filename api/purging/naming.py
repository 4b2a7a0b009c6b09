"""Which repository the user means, with all the names that it has here."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...environments.sources import parse_source, repository_name
from ...warehouse.errors import BadInput, unknown_choice
from ...warehouse.records import Purge
from ..purged import origin_of


@dataclass(frozen=True)
class Repository:
    repo_id: str
    repo_ids: frozenset[str]
    origins: frozenset[str]
    sources: tuple[str, ...]  # those of imported rows without their many commits
    others: frozenset[str]  # the other repositories' ids
    is_known: bool  # it has rows, or was purged before


def find_repository(
    text: str, rows: Sequence[Mapping[str, Any]], purges: Sequence[Purge]
) -> Repository:
    """`rows` are those of `queries/purge/sources.sql`."""
    links = {(row["repo_id"], row["source"] and origin_of(row["source"])) for row in rows}
    for purge in purges:
        places = (*purge.origins, f"purge:{purge.repo_id}")
        links |= {(name, place) for name in purge.repo_ids for place in places}
    known, built = {name for name, _ in links}, {r["repo_id"] for r in rows if r["is_built"]}
    # Imported rows that are waiting for a clone call it by the name of its folder.
    links |= {
        (name, place)
        for _, place in links
        if place and place[0] == "/" and (name := repository_name(place)) in known - built
    }
    name, origin = _named(text.strip(), links)
    names, origins = {name}, {origin} - {None}
    while more := {(n, p) for n, p in links if n in names or p in origins}:
        links -= more
        names |= {name for name, _ in more}
        origins |= {place for _, place in more if place}
    own = [row for row in rows if row["repo_id"] in names and row["source"]]
    sources = {row["source"] for row in own if row["is_built"]}
    sources |= {origin_of(row["source"]) for row in own} - set(map(origin_of, sources))
    earlier = [purge.repo_id for purge in purges if purge.repo_id in names]
    return Repository(
        repo_id=min(earlier or names & built or [name]),
        repo_ids=frozenset(names),
        origins=frozenset(place for place in origins if place and not place.startswith("purge:")),
        sources=tuple(sorted(sources)),
        others=frozenset(known - names),
        is_known=name in known,
    )


def _named(text: str, links: set[tuple[str, str | None]]) -> tuple[str, str | None]:
    """A `repo_id`, and the origin if the text is a source or an `owner/name`."""
    known = {name for name, _ in links}
    is_bare = not re.search(r"[/:]|^[.~]", text)
    if is_bare and repository_name(text) in known:
        return repository_name(text), None
    folder = str(Path(text).expanduser().resolve())
    for origin in (origin_of(text), folder):
        if found := sorted(name for name, place in links if place == origin):
            return found[0], origin
    if is_bare:
        endings = {
            n for n, place in links if place and repository_name(place) == repository_name(text)
        }
        if len(endings) == 1:
            return endings.pop(), None
    origin = None if is_bare else origin_of(text)
    with suppress(BadInput):
        origin = origin and origin_of(parse_source(text).name)
    name = repository_name(origin or text)
    if not re.fullmatch(r"\w[\w +-]*", name):
        raise BadInput(f"{text!r} names no repository. Give a repo_id, a source or owner/name.")
    return name, origin


def unknown(text: str, repository: Repository) -> BadInput:
    known = sorted(repository.others)
    cause = unknown_choice("repository", text, known) if known else "The workspace has none."
    return BadInput(
        f"{cause} To refuse a repository that the workspace has never had, give its source or "
        "its owner/name."
    )
