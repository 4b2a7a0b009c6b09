"""Reads the files of an import, and names each attempt in them."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..environments.pools.rows import Rows
from ..rollouts.readers import ReportedVerdict, Trajectory, stream_rollouts
from ..warehouse.ids import digest
from ..warehouse.records import BadRow
from .context import log
from .shelf import Shelf

_BETWEEN_REPORTS = 1000
_Place = tuple[str, int]  # an attempt's content, and which of those in its file it is


@dataclass(frozen=True, slots=True)
class Outline:
    """What stays in memory of an attempt. The whole of it is on the shelf."""

    shelved_at: int
    format: str
    external_id: str | None
    patch_id: str | None
    group: str | None
    effort: str | None
    overlay_id: str | None
    reported_success: bool | None


@dataclass(frozen=True, slots=True)
class Arrival:
    rollout_id: str
    path: Path
    outline: Outline
    bare_id: str  # as it would be without the effort and overlay that the import gives it


def patch_id(patch: bytes | None) -> str | None:
    """The same for patches that differ only in the white space around them."""
    return None if patch is None else digest(patch.strip())


@dataclass
class Finder:
    """It is offered each file before the readers of tasks are."""

    checkpoint: str
    group: str | None
    tools: Mapping[str, str]
    shelf: Shelf[Trajectory]
    verdicts: list[tuple[Path, ReportedVerdict]] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    count: int = 0  # of attempts, those in copies included
    _files: list[tuple[Path, dict[_Place, Outline]]] = field(default_factory=list)

    def __call__(self, path: Path, rows: Rows) -> bool:
        """Returns whether it has taken the file."""
        if (items := stream_rollouts(path, rows, self.tools)) is None:
            return False
        seen, attempts = Counter[str](), {}
        for item in items:
            if isinstance(item, Trajectory):
                seen[content := self._content(item)] += 1
                attempts[content, seen[content]] = self._shelved(item)
                self.count += 1
                if not self.count % _BETWEEN_REPORTS:
                    log.info("Reading rollouts: %d", self.count)
            elif isinstance(item, ReportedVerdict):
                self.verdicts.append((path, replace(item, failed_tests=())))
            else:
                self.bad_rows.append(item)
        self._files += [(path, attempts)] * bool(attempts)
        return True

    def arrivals(self, effort: str | None, overlay_id: str | None) -> list[Arrival]:
        seen, arrivals = Counter[str](), []
        for path, attempts in self._without_copies():
            for (content, _), found in attempts.items():
                seen[content] += 1
                bare_id = digest(content, seen[content])
                given = (found.effort or effort, overlay_id or found.overlay_id)
                name = (
                    bare_id
                    if given == (found.effort, found.overlay_id)
                    else digest(bare_id, *given)
                )
                found = replace(found, effort=given[0], overlay_id=given[1])
                arrivals.append(Arrival(name, path, found, bare_id))
        return arrivals

    def _shelved(self, found: Trajectory) -> Outline:
        names = (found.group, found.effort, found.overlay_id)
        return Outline(
            self.shelf.put(found),
            found.format,
            found.external_id and sys.intern(found.external_id),
            patch_id(found.episode.patch),
            *(name and sys.intern(name) for name in names),
            reported_success=found.reported_success,
        )

    def _without_copies(self) -> list[tuple[Path, dict[_Place, Outline]]]:
        """A file whose every attempt is in another one adds only what it says of their success."""
        holders: dict[_Place, list[dict[_Place, Outline]]] = {}
        kept = set()
        for number, (_, attempts) in sorted(enumerate(self._files), key=lambda x: -len(x[1][1])):
            others = holders.get(next(iter(attempts)), ())
            if original := next((one for one in others if attempts.keys() <= one.keys()), None):
                for place, found in attempts.items():
                    if original[place].reported_success is None:
                        said = found.reported_success
                        original[place] = replace(original[place], reported_success=said)
                continue
            kept.add(number)
            for place in attempts:
                holders.setdefault(place, []).append(attempts)
        return [self._files[number] for number in sorted(kept)]

    def _content(self, found: Trajectory) -> str:
        """Of the file's own words only, so that a later reader gives the same id."""
        episode = found.episode
        usage = (episode.prompt_tokens, episode.output_tokens, episode.cost_usd, episode.seconds)
        return digest(
            self.checkpoint,
            found.external_id and found.external_id.lower(),
            found.prompt if found.external_id is None else None,
            *(found.group or self.group, found.name, found.overlay_id, found.effort),
            *(episode.patch, found.solution, found.completion, episode.final_message),
            repr(usage) if found.format == "taskmill" else None,  # it may have no steps
            *(text for action in episode.actions for text in (action.action, action.observation)),
        )
