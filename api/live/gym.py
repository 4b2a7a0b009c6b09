"""The gym of a workspace: it keeps the open episodes, and bounds the work that may wait."""

import json
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self
from weakref import WeakValueDictionary

from ...adapters.gym import Gym, Json
from ...rollouts.episodes import Episode
from ...warehouse.errors import BadInput, Fault, unknown_choice
from ...warehouse.ids import digest
from ...warehouse.records import GivenReward
from ..checkpoints import check_name
from ..context import Context, log
from ..manifests import read_manifest, require_unpurged, under_manifest
from ..rewarding import store_cost_penalties
from ..terms import terms_of
from . import requests
from .diverging import divergences
from .ledger import Ledger
from .pinning import Assignment, Pinned
from .playing import Play
from .scoring import score
from .submissions import episode_of

NO_PRICES = (
    "Tokens have no prices, so no reward can be worked out. Set them with `taskmill checkpoint "
    "add NAME --prompt-price USD --output-price USD`, and export or serve with `--base NAME`."
)


class Unavailable(Fault):
    """Nothing was done, and the same request may be sent again."""


class NoEpisode(BadInput):
    pass


@dataclass(frozen=True)
class Bounds:
    episodes: int = 1024  # that are open
    requests: int = 256  # that run or wait
    idle_seconds: float = 3600  # after which an episode is taken to be abandoned


def open_gym(context: Context, manifest: Path | None, base: str | None, bounds: Bounds) -> "Local":
    context.layout.check()
    context.require_isolation("A model's code")
    if manifest is not None and base is not None:
        raise BadInput("A manifest already has its base. Give --base to `taskmill export`.")
    if not all(value > 0 for value in asdict(bounds).values()):
        raise BadInput("The limits on episodes, requests and idle time must be above 0.")
    context.store.complete_tables()
    context.store.require_purges_finished()
    if manifest is not None:
        found = read_manifest(manifest)
        require_unpurged(context, found)
        context = Context(
            context.layout, under_manifest(context.settings, found), context.run_batches
        )
        pinned = Pinned(context, found.terms, found.verifiers)
    else:
        with suppress(Fault), context.store.writing():  # if another command writes, it does this
            store_cost_penalties(context)
        pinned = Pinned(context, terms_of(context, base), None)
    if not pinned.versions:
        raise BadInput("There is no task to serve. Make some with `taskmill grow` or `import`.")
    return Local(context, pinned, bounds)


class Local(Gym):
    def __init__(self, context: Context, pinned: Pinned, bounds: Bounds) -> None:
        self._context, self._pinned, self._terms = context, pinned, pinned.terms
        self._bounds, self._lock = bounds, threading.Lock()
        self.counts = Counter[str]()  # of what has been graded, by outcome
        self._turns = threading.Semaphore(context.settings.worker_count)
        self._ledger = Ledger(context)
        self._room = threading.Semaphore(bounds.requests)
        # A sandbox ends with the thread that started it, and these threads last.
        self._pool = ThreadPoolExecutor(bounds.requests, "gym")
        self._open: dict[str, Play] = {}
        self._claims: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._closed = threading.Event()
        self._routes: dict[str, tuple[type[requests.Request], Callable[[Any], Json]]] = {
            "terms": (requests.Request, self._state),
            "reset": (requests.Start, self._reset),
            "step": (requests.Step, self._step),
            "finish": (requests.Finish, self._finish),
            "abandon": (requests.OfEpisode, self._abandon),
            "grade": (requests.Submission, self._grade),
            "logprobs": (requests.Comparison, self._compare),
        }
        threading.Thread(target=self._watch, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    def close(self) -> None:
        """Requests that are under way are carried out. Open episodes are abandoned."""
        self._closed.set()
        for _ in range(self._bounds.requests):
            self._room.acquire()
        self._room.release(self._bounds.requests)
        self._drop(list(self._open), "The service stopped before it ended.")
        self._pool.shutdown()

    def call(self, route: str, request: Json) -> Json:
        plain = json.loads(json.dumps(request, default=lambda value: value.tolist()))
        return json.loads(json.dumps(self.submit(route, plain, wait=True).result()))

    def submit(self, route: str, request: Any, *, wait: bool = False) -> Future[Json]:
        if route not in self._routes:
            raise BadInput(unknown_choice("route", route[:100], self._routes))
        if not self._room.acquire(blocking=wait):
            raise Unavailable(
                f"{self._bounds.requests} requests are waiting already (--max-requests)."
            )
        if self._closed.is_set():
            self._room.release()
            raise Unavailable("The gym is closed.")
        kind, work = self._routes[route]

        def carry_out() -> Json:
            try:
                return work(requests.parse(kind, request))
            finally:
                self._room.release()

        return self._pool.submit(carry_out)

    def _state(self, _: requests.Request) -> Json:
        counts = {"tasks": len(self._pinned.versions), "open_episodes": len(self._open)}
        return {**asdict(self._terms), **counts}

    def _assign(self, start: requests.Start) -> Assignment:
        if start.checkpoint is not None:
            check_name(start.checkpoint)
        named = start.model_copy(update={"episode_id": start.episode_id or uuid.uuid4().hex})
        return self._pinned.assignment(named)

    def _reset(self, start: requests.Start) -> Json:
        if start.run is None:
            raise BadInput("An episode needs a `run`: the name of the training run.")
        if self._terms.prices is None:
            raise BadInput(NO_PRICES)
        play = Play(self._assign(start), self._terms, self._turns)
        name = play.assignment.start.episode_id or ""
        with self._lock:
            if name not in self._open and len(self._open) >= self._bounds.episodes:
                raise Unavailable(
                    f"{self._bounds.episodes} episodes are open already (--max-episodes)."
                )
            if self._open.setdefault(name, play).assignment.start != play.assignment.start:
                raise BadInput(f"Episode {name} is open already. Give each its own id, or none.")
        return {"episode_id": name, **play.opening}

    def _step(self, request: requests.Step) -> Json:
        with self._claimed(request.episode_id) as play:
            if play is None:
                raise self._unknown(request.episode_id)
            return play.step(request.turn, request.reply.heard(0, self._terms.prices))

    def _finish(self, request: requests.Finish) -> Json:
        with self._claimed(name := request.episode_id) as play:
            if play is None:
                if (given := self._ledger.given(name)) is None:
                    raise self._unknown(name)
                return _answer(given)
            play.submit(request)
            assignment = play.assignment
            if request.step is not None:
                start = assignment.start.model_copy(update={"step": request.step})
                assignment = replace(assignment, start=start)
            answer = self._score(assignment, play.episode)
            del self._open[name]
            return answer

    def _grade(self, request: requests.Submission) -> Json:
        if self._terms.prices is None and request.run and request.reply:
            raise BadInput(NO_PRICES)
        if request.episode_id:  # a trainer may use one id again for another submission
            request = request.model_copy(update={"episode_id": digest(repr(request))})
        assignment = self._assign(request)
        with self._claimed(name := assignment.start.episode_id or ""):
            if request.run and (given := self._ledger.given(name, request.run)):
                return _answer(given)
            episode = episode_of(request, assignment, self._terms, self._turns)
            return self._score(assignment, episode)

    def _score(self, assignment: Assignment, episode: Episode) -> Json:
        with self._ledger.grading(), self._turns:
            given, rows = score(assignment, episode, self._terms, self._context.settings)
        if given.run:
            self._ledger.store(rows)
        with self._lock:
            self.counts[given.outcome] += 1
        log.info("Graded: %d. Open episodes: %d", self.counts.total(), len(self._open))
        return _answer(given)

    def _compare(self, request: requests.Comparison) -> Json:
        self._ledger.store(rows := divergences(self._context, request))
        tokens = sum(row.tokens for row in rows)
        return {"tokens": tokens, "kl": sum(r.sum_k3 for r in rows) / tokens if tokens else None}

    def _abandon(self, request: requests.OfEpisode) -> Json:
        self._drop([request.episode_id], "The trainer abandoned it.")
        return {"episode_id": request.episode_id}

    def _watch(self) -> None:
        limit = self._bounds.idle_seconds
        while not self._closed.wait(min(60, limit / 4)):
            oldest = time.monotonic() - limit
            idle = [name for name, play in self._open.copy().items() if play.touched < oldest]
            try:
                self._drop(idle, f"Its trainer sent nothing for {limit:g} seconds.", oldest)
            except Fault as error:
                log.warning("%s", error)

    def _drop(self, names: list[str], reason: str, idle_since: float = float("inf")) -> None:
        """One that has had a reply is kept, as an error, for what it has cost."""
        rows = []
        for name in names:
            with self._claimed(name) as play:
                if play is not None and play.touched < idle_since:
                    self._open.pop(name).abandon(reason)
                    if play.episode.calls:
                        settings = self._context.settings
                        rows += score(play.assignment, play.episode, self._terms, settings)[1]
        self._ledger.store(rows)

    @contextmanager
    def _claimed(self, name: str) -> Iterator[Play | None]:
        """One request at a time for an episode, so that a repeated one waits for the first."""
        with self._lock:
            claim = self._claims.setdefault(name, threading.Semaphore())
        with claim:
            try:
                yield self._open.get(name)
            finally:
                if play := self._open.get(name):
                    play.touched = time.monotonic()

    def _unknown(self, name: str) -> NoEpisode:
        return NoEpisode(
            f"No episode {name} is open. It has ended, was idle for {self._bounds.idle_seconds:g} "
            "seconds, or began before the service did. Start another with reset."
        )


def _answer(given: GivenReward) -> Json:
    names = ("reward", "success", "outcome", "reason", "cost_usd", "cost_penalty")
    answer = {name: getattr(given, name) for name in (*names, "verifier_version")}
    return answer | {"rollout_id": given.rollout_id if given.run else None}
