"""Reads the files of an import, and names each attempt in them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..rollouts.readers import ReportedVerdict, Trajectory, read_rollouts
from ..warehouse.ids import digest
from ..warehouse.records import BadRow


@dataclass(frozen=True)
class Arrival:
    rollout_id: str
    path: Path
    trajectory: Trajectory


@dataclass
class Finder:
    """It is offered each file before the readers of tasks are."""

    checkpoint: str
    group: str | None
    tools: Mapping[str, str]
    arrivals: list[Arrival] = field(default_factory=list)
    verdicts: list[tuple[Path, ReportedVerdict]] = field(default_factory=list)
    bad_rows: list[BadRow] = field(default_factory=list)
    _files: set[str] = field(default_factory=set)
    _seen: Counter[str] = field(default_factory=Counter[str])

    def __call__(self, path: Path, rows: Sequence[tuple[str, Any]]) -> bool:
        """Returns whether it has taken the file."""
        if (found := read_rollouts(path, rows, self.tools)) is None:
            return False
        self.bad_rows += found.bad_rows
        self.verdicts += [(path, verdict) for verdict in found.verdicts]
        contents = [self._content(trajectory) for trajectory in found.trajectories]
        # A copy of a file is no second attempt. Two rows that are alike are two.
        if (whole := digest(*contents)) not in self._files:
            self._files.add(whole)
            for content, trajectory in zip(contents, found.trajectories, strict=True):
                self._seen[content] += 1
                self.arrivals.append(
                    Arrival(digest(content, self._seen[content]), path, trajectory)
                )
        return True

    def _content(self, found: Trajectory) -> str:
        """Of the file's own words only, so that a later reader gives the same id."""
        episode = found.episode
        return digest(
            self.checkpoint,
            found.external_id and found.external_id.lower(),
            found.prompt if found.external_id is None else None,
            *(found.group or self.group, found.name, found.overlay_id, found.effort),
            *(episode.patch, found.solution, found.completion, episode.final_message),
            *(text for action in episode.actions for text in (action.action, action.observation)),
        )
