"""Runs a served model's attempts side by side, in groups, and stores each as it ends."""

import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace

from ..environments.stopping import Stopped
from ..rollouts.client import Client
from ..rollouts.episodes import Episode, Group
from ..rollouts.recording import sampled_rows
from ..rollouts.spending import CapReached, Purse
from ..warehouse.errors import BadInput, Fault
from ..warehouse.ids import digest
from ..warehouse.records import Attempt, Checkpoint, ParkedRollout, Record
from .attempting import Assignment, client_for
from .batches import abandoning
from .choosing import Wanted
from .context import Context, log
from .seats import DeskLost

_MIN_ERRORS_IN_A_ROW = 8
_DESKS_FOR_A_ROLLOUT = 3
_GATHER_SECONDS = 0.5  # so that attempts which end together share a Parquet part

Ended = tuple[list[Record], Exception | None]


class Dispatcher:
    def __init__(self, context: Context, checkpoint: Checkpoint, wanted: Sequence[Wanted]) -> None:
        self._context, self._checkpoint = context, checkpoint
        self._settings = settings = context.settings.rollouts
        self.purse = Purse(settings.max_usd)
        self.total, self.done = sum(len(each.indexes) for each in wanted), 0
        self.errors = Counter[str]()
        self.stopped: str | None = None
        self.refusal: BadInput | None = None
        self.capped = False
        # A group that is larger than the concurrency goes in several waves.
        self._waves = deque(
            replace(each, indexes=each.indexes[at : at + settings.concurrency])
            for each in wanted
            for at in range(0, len(each.indexes), settings.concurrency)
        )
        self._running: dict[Future[Ended], Wanted] = {}  # each with its one index
        self._lost = Counter[str]()
        self._errors_in_a_row, self._finished_usd = 0, 0.0
        self._tries = Counter(context.store.values(ParkedRollout, "rollout_id"))
        self._said: dict[Group, list[str]] = {}  # a digest for each finished attempt
        self._turns = threading.Semaphore(context.settings.worker_count)

    def dispatch(self) -> None:
        if not self._waves:
            return
        self._problems = self._context.runnable({wave.group.task_id for wave in self._waves})
        client = client_for(self._checkpoint, self._settings, self.purse)
        with client, ThreadPoolExecutor(self._settings.concurrency) as pool:

            def salvage() -> None:
                wait(self._running)
                self._collect([future for future in self._running if not future.exception()])

            with abandoning(salvage):
                while self._start_waves(pool, client):
                    log.info("Sampling rollouts: %d of %d%s", self.done, self.total, self._bill())
                    wait(self._running, return_when=FIRST_COMPLETED)
                    began = time.monotonic()
                    self._collect([future for future in self._running if future.done()])
                    self._start_waves(pool, client)
                    wait(self._running, max(0, began + _GATHER_SECONDS - time.monotonic()))
        if refused := sorted(client.refused_fields):
            log.warning("The server does not take %s, so they were left out.", ", ".join(refused))
        repeated = [said for said in self._said.values() if len(said) > 1]
        if len(repeated) > 1 and all(len(set(said)) == 1 for said in repeated):
            log.warning(
                "In every group the rollouts are word for word alike, so none has an advantage. "
                "Check whether the server decodes greedily, or with a fixed seed."
            )

    def _bill(self) -> str:
        return f", for ${self.purse.spent:.2f}" if self.purse.spent else ""

    def _start_waves(self, pool: ThreadPoolExecutor, client: Client) -> bool:
        """Returns whether anything is running."""
        if self._waves and self.purse.is_empty and not self.stopped:
            self.stopped, self.capped = str(self.purse.reached()), True
        while self._waves and not self.stopped and (wave := self._next_wave()):
            # A copy, so that its tree is let go when the wave has ended.
            problem = replace(self._problems[wave.group.task_id])
            effort = next(e for e in self._checkpoint.efforts if e.name == wave.group.effort)
            assignment = Assignment(
                *(problem, wave.overlay, effort, client, self._settings),
                *(self._turns, self._context.open_desk),
            )
            together = threading.Barrier(len(wave.indexes))
            for at, index in enumerate(wave.indexes):
                future = pool.submit(self._attempt, assignment, wave.group, index, together)
                self._running[future] = replace(wave, indexes=wave.indexes[at : at + 1])
        return bool(self._running)

    def _next_wave(self) -> Wanted | None:
        """It waits for room, and is split only if there will be no more."""
        wave, room = self._waves[0], max(1, self._most_at_once()) - len(self._running)
        if len(wave.indexes) <= room:
            return self._waves.popleft()
        if self._running:
            return None
        self._waves[0] = replace(wave, indexes=wave.indexes[room:])
        return replace(wave, indexes=wave.indexes[:room])

    def _most_at_once(self) -> int:
        """One that the cap cuts off is wasted, so under a cap the first goes alone for its cost."""
        most, cap = self._settings.concurrency, self.purse.cap
        if cap is None or (self.done and not self._finished_usd):
            return most
        affordable = self.done and (cap - self._finished_usd) * self.done / self._finished_usd
        return int(min(most, affordable))

    def _attempt(
        self, assignment: Assignment, group: Group, index: int, together: threading.Barrier
    ) -> Ended:
        episode, fault = Episode(), None
        try:
            assignment.attempt(episode, together)
            words = (text for action in episode.actions for text in (action.thought, action.action))
            self._said.setdefault(group, []).append(digest(episode.final_message, *words))
        except (BadInput, Fault, CapReached, OSError) as error:
            episode.error, fault = str(error), error
        except Stopped:
            episode.error, fault = "It was interrupted.", Stopped()
        finally:
            together.abort()
        # One that never began is only missing. One that has cost something is kept for its cost.
        if not episode.calls and isinstance(fault, BadInput | CapReached | Stopped):
            return [], fault
        rate = self._context.settings.reward.usd_per_hour
        tries = self._tries[group.rollout_id(index)] + 1
        return sampled_rows(group, index, episode, rate, sequence=tries), fault

    def _collect(self, ended: list[Future[Ended]]) -> None:
        results = [future.result() for future in ended]
        rows = [row for found, _ in results for row in found]
        self._context.store.append(sorted(rows, key=lambda row: isinstance(row, Attempt)))
        for one, (found, fault) in zip([*map(self._running.pop, ended)], results, strict=True):
            if fault is None:
                self.done, self._errors_in_a_row = self.done + 1, 0
                self._finished_usd += getattr(found[-1], "cost_usd", None) or 0
            elif not (isinstance(fault, DeskLost) and self._try_again(one)):
                self._note(fault)

    def _try_again(self, one: Wanted) -> bool:
        """From the start, within the same cap. The lost try is parked, with what it cost."""
        rollout_id = one.group.rollout_id(one.indexes[0])
        self._tries[rollout_id] += 1
        self._lost[rollout_id] += 1
        if may := self._lost[rollout_id] < _DESKS_FOR_A_ROLLOUT:
            self._waves.appendleft(one)
        return may

    def _note(self, fault: Exception) -> None:
        if isinstance(fault, BadInput):
            self.refusal, self.stopped = fault, str(fault)
        elif isinstance(fault, CapReached):
            self.stopped, self.capped = self.stopped or str(fault), True
        else:
            self.errors[str(fault)] += 1
            self._errors_in_a_row += 1
            limit = max(_MIN_ERRORS_IN_A_ROW, self._settings.group_size + 1)
            if self._waves and self._errors_in_a_row >= limit:
                self.stopped = self.stopped or f"{limit} rollouts in a row met a fault."
