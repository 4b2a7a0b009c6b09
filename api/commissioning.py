"""Rounds in which a model is asked for faults, spread over the sources and their functions."""

from collections import Counter
from dataclasses import dataclass

from ..environments.candidates import MODEL_FAULT, SHAPES
from ..environments.model_faults import can_be_given_a_fault, fault_prompts
from ..verifiers.growth import share_out
from ..verifiers.model_faults import FaultBatch, function_at
from ..warehouse.ids import digest
from ..warehouse.records import FunctionCoverage, Rejection, Site, Task, Writing
from .authoring import Author
from .context import log
from .filling import Filler
from .supplies import HISTORY, Supply

_ASKED_IN_ROUND, _REPLIES_IN_BATCH = 32, 8
_COUNTED = SHAPES.keys() - {HISTORY}  # toward a function's cap


@dataclass(frozen=True)
class _Commission:
    coverage: FunctionCoverage
    request: Writing


class Commissioner:
    def __init__(self, filler: Filler, author: Author) -> None:
        self._filler, self._author, self._context = filler, author, filler.context
        store = self._context.store
        self._done = {task.writing_id for task in store.read(Task, shape=MODEL_FAULT)}
        self._done.update(r.candidate_id for r in store.read(Rejection, shape=MODEL_FAULT))
        self._requests: dict[str, dict[FunctionCoverage, list[Writing]]] = {}

    def fill(self, target: int, share: float = 1) -> None:
        """Until the pool has its size, or a model's faults are this share of it."""
        filler, author = self._filler, self._author
        while not (author.stopped or author.faults.given_up):
            pool = self._context.fetch("pool")
            made = Counter(row["repo_id"] for row in pool if row["shape"] == MODEL_FAULT)
            wanted = min(target - len(pool), max(1, round(share * target)) - made.total())
            if wanted <= 0 or not (chosen := self._choose(min(wanted, _ASKED_IN_ROUND), made)):
                return
            requests = [each.request for some in chosen.values() for each in some]
            author.ask(requests)
            self._done.update(request.writing_id for request in requests)
            batches = [b for name, some in chosen.items() for b in self._batches(name, some)]
            for harvest in self._context.run_in_order(batches):
                stored = filler.store(harvest)
                author.faults.count(len(stored.admitted), [r.reason for r in stored.rejections])
                log.info("Growing the pool: %d of %d tasks", filler.sizes.total(), target)

    def _choose(self, count: int, made: Counter[str]) -> dict[str, list[_Commission]]:
        filler = self._filler
        filler.find_supplies()
        offers = {name: self._offers(supply) for name, supply in filler.supplies.items()}
        room = {n: min(len(some), filler.cap - filler.sizes[n]) for n, some in offers.items()}
        # A source whose replies are all rejected must not take every round.
        asked = Counter(
            w.repo_id for w in self._author.replies.values() if w.writing_id in self._done
        )
        quotas = share_out(count, {name: made[name] + asked[name] for name in offers}, {}, room)
        return {name: offers[name][:quota] for name, quota in sorted(quotas.items())}

    def _offers(self, supply: Supply) -> list[_Commission]:
        """One for each function: stored replies first, then those that have had least attention."""
        tasks = self._context.store.read(Task, repo_id=supply.repo_id)
        counts = Counter(site for task in tasks if task.shape in _COUNTED for site in task.sites)
        ranked = []
        for coverage, requests in self._requests_of(supply).items():
            site = Site(coverage.path, coverage.name)
            left = [request for request in requests if request.writing_id not in self._done]
            if left and counts[site] < self._context.settings.pool.tasks_per_function:
                is_new = left[0].writing_id not in self._author.replies
                rank = (is_new, counts[site] - len(left), digest(coverage.path, coverage.line))
                ranked.append((rank, site, _Commission(coverage, left[0])))
        offers: dict[Site, _Commission] = {}
        for _, site, commission in sorted(ranked, key=lambda entry: entry[0]):
            offers.setdefault(site, commission)
        return list(offers.values())

    def _requests_of(self, supply: Supply) -> dict[FunctionCoverage, list[Writing]]:
        if (name := supply.environment_id) not in self._requests:
            bench, self._requests[name] = self._context.bench(supply.environment_id), {}
            for coverage in supply.baseline.functions:
                if can_be_given_a_fault(function := function_at(bench, coverage), coverage):
                    prompts = fault_prompts(supply.repo_id, function)
                    self._requests[name][coverage] = [
                        self._author.request(p, supply.repo_id) for p in prompts
                    ]
        return self._requests[name]

    def _batches(self, repo_id: str, commissions: list[_Commission]) -> list[FaultBatch]:
        supply, keys = self._filler.supplies[repo_id], frozenset(self._filler.keys)
        bench, replies = self._context.bench(supply.environment_id), self._author.replies
        pairs = [(w, c.coverage) for c in commissions if (w := replies.get(c.request.writing_id))]
        parts = (
            pairs[at : at + _REPLIES_IN_BATCH] for at in range(0, len(pairs), _REPLIES_IN_BATCH)
        )
        return [FaultBatch(supply.source, bench, supply.baseline, dict(p), keys) for p in parts]
