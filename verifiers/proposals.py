"""For each shape of task, the candidates that a set of functions offers, in a fixed order."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from itertools import islice

from ..environments.candidates import Candidate, task_id
from ..environments.features import CallGraph
from ..environments.flaws import Flaw, slips, without_body
from ..environments.functions import Function, module_of
from ..environments.questions import can_be_asked_about
from ..warehouse.ids import digest
from ..warehouse.records import Case, FunctionCoverage, Site
from .admission import Admission
from .answers import admit_question
from .drafts import Admitted, Draft
from .fairness import can_be_shown
from .rejections import Rejected
from .written_tests import admit_test_writing

Proposal = tuple[Draft, Callable[[], Admitted]]
Proposals = Iterator[Proposal]

_PARTNERS_TRIED, _FLAWS_OF_A_PARTNER, _MISSES = 3, 4, 3
LIGHT_LOAD = 120


class Plot:
    """Some of an environment's functions. The caller keeps `counts` and `tried` up to date."""

    def __init__(
        self,
        admission: Admission,
        coverages: Iterable[FunctionCoverage],
        counts: Counter[Site],
        cap: int,
        tried: set[str],
        favoured: Mapping[str, float],
    ) -> None:
        self.admission, self.counts, self.tried = admission, counts, tried
        self.bench, self._cap, self._favoured = admission.screen.worker.bench, cap, favoured
        self.functions: dict[Function, FunctionCoverage] = {}
        for coverage in coverages:
            module = module_of(coverage.path, self.bench.tree[coverage.path].data)
            self.functions[next(f for f in module.functions if f.line == coverage.line)] = coverage
        self._slips: dict[tuple[Function, int], list[Flaw]] = {}
        self._handicaps: dict[Function, int] = {}
        self.unfit: set[Flaw] = set()
        self.set_aside: list[tuple[Draft, Rejected]] = []  # in the search for partners

    @cached_property
    def graph(self) -> CallGraph:
        return CallGraph(self.bench.tree, self.functions)

    def count(self, function: Function) -> int:
        return self.counts[Site(function.module.path, function.name)]

    def attention(self, function: Function) -> int:
        """A task counts as four tries. What much of the suite runs is slow to screen, and waits."""
        if function not in self._handicaps:
            load = self.admission.screen.load(self.functions[function])
            self._handicaps[function] = round(4 * math.log2(max(1, load / LIGHT_LOAD)))
        return 4 * self.count(function) + self._handicaps[function]

    def is_open(self, function: Function) -> bool:
        return self.count(function) < self._cap

    def is_free(self, flaw: Flaw) -> bool:
        return self.is_open(flaw.function) and flaw.key not in self.admission.keys

    def slips(self, function: Function, inputs: int = 2) -> list[Flaw]:
        """A repair needs a failing case to show, and one with other inputs to hide."""
        if (function, inputs) not in self._slips:
            found = slips(function, self.functions[function], self._favoured, inputs)
            self._slips[function, inputs] = list(found)
        return self._slips[function, inputs]

    def untried_slips(self, function: Function) -> Iterator[Flaw]:
        for flaw in self.slips(function):
            if flaw in self.unfit or not self.is_open(function):
                continue
            if self.candidate("one_site", flaw).task_id in self.tried or not (
                flaw.is_valid and self.is_free(flaw)
            ):
                self.unfit.add(flaw)
            else:
                yield flaw

    def candidate(self, shape: str, *flaws: Flaw) -> Candidate:
        return Candidate(self.bench.environment, shape, flaws)

    def propose(self, shape: str, *flaws: Flaw) -> Proposal:
        candidate = self.candidate(shape, *flaws)
        source, sites = self.admission.source, candidate.sites
        draft = Draft(candidate.task_id, source, shape, candidate.operator, sites)
        return draft, partial(self.admission.admit, candidate)

    def reject(self, flaw: Flaw, rejected: Rejected) -> None:
        """For the record, so that no later batch screens it again."""
        draft = self.propose("one_site", flaw)[0]
        self.tried.add(draft.task_id)
        self.set_aside.append((draft, Rejected(rejected.reason, rejected.detail)))

    def draft(self, shape: str, function: Function, *parts: str) -> Draft:
        """For what a function gives at most once, or once for each of `parts`."""
        site = Site(function.module.path, function.name)
        name = task_id(self.bench.environment, shape, site.path, site.function, *parts)
        return Draft(name, self.admission.source, shape, sites=(site,))

    def in_turn(
        self, offers: Callable[["Plot", Function], Proposals], patience: float
    ) -> Proposals:
        """Always from the function that has had least attention, until it has failed too often."""
        functions = sorted(self.functions, key=lambda f: digest(offers.__name__, f.name, f.line))
        streams, tries = [offers(self, function) for function in functions], Counter[int]()
        queue = [(0, index) for index in range(len(functions))]
        while queue:
            attention, index = heapq.heappop(queue)
            if (now := self.attention(functions[index]) + tries[index]) > attention:
                heapq.heappush(queue, (now, index))
            elif tries[index] - self.count(functions[index]) >= patience:
                continue
            elif self.is_open(functions[index]) and (proposal := next(streams[index], None)):
                if proposal[0].task_id not in self.tried:
                    tries[index] += 1
                    yield proposal
                heapq.heappush(queue, (attention, index))


def _one_site(plot: Plot, function: Function) -> Proposals:
    return (plot.propose("one_site", flaw) for flaw in plot.untried_slips(function))


def _multi_site(plot: Plot, function: Function) -> Proposals:
    """Two or three flaws that each, alone, break one and the same recorded call."""
    misses = 0
    for first in plot.untried_slips(function):
        search = plot.draft("multi_site", function, first.key)
        if search.task_id in plot.tried:
            continue
        try:
            cases = set(filter(can_be_shown, plot.admission.vet_site(first).failures))
        except Rejected:
            yield plot.propose("one_site", first)  # so that its rejection is on record
            continue
        flaws, wanted = [first], 2 + (int(first.key, 16) % 4 == 0)
        while len(flaws) < wanted and (found := _partner(plot, flaws, cases)):
            flaws.append(found[0])
            cases &= found[1]
        if len(flaws) > 1:
            yield plot.propose("multi_site", *flaws)
            misses += first.key not in plot.admission.keys
            plot.unfit.update(flaws[1:])  # they are in a task now, or may be why there is none
        else:
            yield search, _no_partner
            misses += 1
        if misses == _MISSES:
            return


def _no_partner() -> Admitted:
    raise Rejected("no_partner")


def _neighbours(plot: Plot, flaws: list[Flaw], cases: set[Case]) -> Iterator[Function]:
    """Other functions that these cases run: the least used first, and better in another file."""
    ids, sites = {case.case_id for case in cases}, {flaw.site for flaw in flaws}
    found = [
        function
        for function, coverage in plot.functions.items()
        if Site(coverage.path, coverage.name) not in sites
        and plot.is_open(function)
        and not ids.isdisjoint(coverage.case_ids)
    ]
    found.sort(key=lambda f: plot.attention(f) + 6 * (f.module.path == flaws[0].path))
    return (function for function in found if next(plot.untried_slips(function), None))


def _partner(plot: Plot, flaws: list[Flaw], cases: set[Case]) -> tuple[Flaw, set[Case]] | None:
    for function in islice(_neighbours(plot, flaws, cases), _PARTNERS_TRIED):
        for flaw in islice(plot.untried_slips(function), _FLAWS_OF_A_PARTNER):
            try:
                failures = set(plot.admission.vet(flaw).failures)
                if cases & failures and flaw.key not in (other.key for other in flaws):
                    plot.admission.vet_site(flaw)
                    return flaw, failures
            except Rejected as rejected:
                plot.reject(flaw, rejected)
    return None


def _feature(plot: Plot, function: Function) -> Proposals:
    if flaws := plot.graph.feature(function, plot.is_free):
        yield plot.propose("feature", *flaws)


def _one_body(plot: Plot, function: Function) -> Proposals:
    """A function that could be the root of a feature is tried as that first."""
    yield from _feature(plot, function)
    flaw = without_body(function, plot.functions[function])
    if flaw and function.is_public and function.size >= 2 and plot.is_free(flaw):
        yield plot.propose("one_body", flaw)


def _write_tests(plot: Plot, function: Function) -> Proposals:
    if function.size >= 3 and len(plot.functions[function].case_ids) > 1:
        draft = plot.draft("write-tests", function)
        yield draft, lambda: admit_test_writing(draft, plot.admission, plot.slips(function, 1))


def _question(plot: Plot, function: Function) -> Proposals:
    coverage, screen = plot.functions[function], plot.admission.screen
    if coverage.case_ids and can_be_asked_about(function):
        draft = plot.draft("question", function)
        yield draft, partial(admit_question, draft, screen, function, coverage)


OFFERS: dict[str, Callable[[Plot, Function], Proposals]] = {
    "multi_site": _multi_site,
    "one_site": _one_site,
    "feature": _feature,
    "one_body": _one_body,
    "write-tests": _write_tests,
    "question": _question,
}
