"""Stores the attempts of an import, a few megabytes at a time.

Each batch is whole in itself, so an import that was killed goes on from the last one.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from ..datasets.exports.spool import Spool
from ..environments.patches import patch_size
from ..rollouts.episodes import Episode
from ..rollouts.readers import Trajectory
from ..rollouts.recording import record
from ..rollouts.spending import prices_of
from ..warehouse.records import Checkpoint, ParkedRollout, Record, Report, Rollout
from .context import Context, log
from .finding_rollouts import Arrival, patch_id
from .joining import Joiner, changed, parked_imports
from .pairing import Known, pair_up
from .shelf import Shelf

_BATCH_BYTES, _BATCH_ROLLOUTS = 16 << 20, 5000


@dataclass(frozen=True)
class Details:
    """What the files may not say."""

    task: str | None = None
    overlay: str | None = None
    effort: str | None = None
    group: str | None = None
    patch: bytes | None = None


@dataclass
class _Batch:
    transcripts: list[Record] = field(default_factory=list)
    waiting: list[ParkedRollout] = field(default_factory=list)
    before: dict[str, ParkedRollout] = field(default_factory=dict)
    size: int = 0


def store_arrivals(
    context: Context,
    checkpoint: Checkpoint,
    details: Details,
    arrivals: Sequence[Arrival],
    shelf: Shelf[Trajectory],
) -> tuple[int, dict[str, str]]:
    """Returns how many attempts are new, and the id under which each arrival is stored."""
    with closing(_Storer(context, checkpoint, details, arrivals, shelf)) as storer:
        new, repeats = storer.store(), storer.pairs.repeats
    return new, {a.rollout_id: repeats.get(a.rollout_id, a.rollout_id) for a in arrivals}


class _Storer:
    def __init__(
        self,
        context: Context,
        checkpoint: Checkpoint,
        details: Details,
        arrivals: Sequence[Arrival],
        shelf: Shelf[Trajectory],
    ) -> None:
        self._context, self._checkpoint, self._details = context, checkpoint, details
        self._arrivals, self._shelf = {a.rollout_id: a for a in arrivals}, shelf
        rows = context.views.each("imported", checkpoint=checkpoint.checkpoint)
        stored = [Known(patch_id=patch_id(row.pop("patch")), **row) for row in rows]
        stored.sort(key=lambda row: row.rollout_id)
        self.pairs = pair_up([Known.of(arrival, details.group) for arrival in arrivals], stored)
        self._known = {row.rollout_id for row in stored}
        self._parked = self._known & parked_imports(context).keys()
        outgoing = set(self.pairs.replaces.values())
        current = (row for row in stored if not row.is_replaced and row.rollout_id not in outgoing)
        self._indexes = Counter((row.task, row.effort) for row in current)
        wanted = self._parked | set(self.pairs.donors.values())
        self._stored = Spool(context.layout, None, lambda _: wanted)
        begun = context.fetch("begun_episodes")
        self._begun = {row["table"]: set(row["episode_ids"]) for row in begun}
        self._joiner, self._batch = Joiner(context), _Batch()

    def close(self) -> None:
        self._stored.close()

    def store(self) -> int:
        store, pairs = self._context.store, self.pairs
        heirs = {old: name for name, old in pairs.replaces.items()}
        reported = store.read(Report, rollout_id=heirs.keys())
        store.append(replace(row, rollout_id=heirs[row.rollout_id]) for row in reported)
        due = [
            name
            for name in self._arrivals
            if name not in pairs.repeats and (name not in self._known or name in self._parked)
        ]
        for done, name in enumerate(due):
            self._add(self._arrivals[name])
            if self._store_if_full():
                log.info("Storing rollouts: %d of %d", done + 1, len(due))
        for name in sorted((pairs.donors.keys() & self._parked).difference(due)):
            self._add_patch(name)
            self._store_if_full()
        self._store_batch()
        return sum(name not in self._known and name not in pairs.replaces for name in due)

    def _add(self, arrival: Arrival) -> None:
        name, outline, details = arrival.rollout_id, arrival.outline, self._details
        (found, size), old = self._shelf.get(outline.shelved_at), self._earlier(name)
        given = (details.patch, found.episode.patch, self._donated(name), old and old.patch)
        episode = replace(found.episode, patch=next((p for p in given if p is not None), None))
        prompt_tokens, output_tokens = episode.prompt_tokens, episode.output_tokens
        prices = prices_of(self._checkpoint) if episode.cost_usd is None else None
        if prices and prompt_tokens is not None and output_tokens is not None:
            cached = sum(call.cached_tokens or 0 for call in episode.calls)
            episode.cost_usd = prices.cost(prompt_tokens, output_tokens, cached)
        rows, fields = record(name, episode, self._context.settings.reward.usd_per_hour)
        task = (Known.of(arrival, details.group).task, outline.effort)
        parked = ParkedRollout(
            **fields,
            sequence=old.sequence if old else 0,
            group_id="",
            group_index=old.group_index if old else self._indexes[task],
            group=found.group or details.group,
            checkpoint=self._checkpoint.checkpoint,
            effort=outline.effort,
            origin=found.format,
            external_id=found.external_id,
            task_id=details.task or (old and old.task_id),
            overlay_id=outline.overlay_id or (old and old.overlay_id),
            shown_version=found.shown_version,
            replaces=self.pairs.replaces.get(name) or (old and old.replaces),
            solution=found.solution,
            completion=found.completion,
            prompt=found.prompt,
            system_prompt=_system_prompt(episode),
            error=episode.error,
        )
        self._indexes[task] += old is None
        self._batch.transcripts += (
            row for row in rows if parked.episode_id not in self._begun.get(row.TABLE, ())
        )
        self._batch.waiting.append(parked)
        self._batch.size += size

    def _add_patch(self, name: str) -> None:
        if (old := self._earlier(name)) and (patch := self._donated(name)) is not None:
            self._batch.waiting.append(replace(old, patch=patch, patch_lines=patch_size(patch)[1]))
            self._batch.size += len(patch) + len(old.prompt or "")

    def _earlier(self, name: str) -> ParkedRollout | None:
        """As it was last parked, if it is still waiting."""
        if name not in self._parked:
            return None
        self._batch.before[name] = self._stored.records(ParkedRollout, [name])[-1]
        return self._batch.before[name]

    def _donated(self, name: str) -> bytes | None:
        if (donor := self.pairs.donors.get(name)) is None:
            return None
        if donor not in self._known:
            return self._shelf.get(self._arrivals[donor].outline.shelved_at)[0].episode.patch
        records = self._stored.records
        return (records(Rollout, [donor]) or records(ParkedRollout, [donor]))[-1].patch

    def _store_if_full(self) -> bool:
        if self._batch.size < _BATCH_BYTES and len(self._batch.waiting) < _BATCH_ROLLOUTS:
            return False
        self._store_batch()
        return True

    def _store_batch(self) -> None:
        batch, self._batch = self._batch, _Batch()
        attempts = changed(self._joiner.join(batch.waiting), batch.before)
        # These are known to be new. `append` would keep the key of every step in memory.
        self._context.store.append_beside(batch.transcripts)
        self._context.store.append(attempts)


def _system_prompt(episode: Episode) -> str | None:
    given = (m.get("content") for m in episode.messages if m.get("role") in ("system", "developer"))
    return "\n".join(text for text in given if isinstance(text, str)) or None
