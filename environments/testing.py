"""Runs a repository's tests in a worker. Outcomes come from our plugin, never from stdout."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..warehouse.ids import digest
from ..warehouse.records import BaselineTest
from .endings import ENDINGS, Ending
from .workers import Worker

SUITE_SECONDS = 900
_CONTROLS = 3


@dataclass(frozen=True)
class Patience:
    """How long one test may take: `floor` seconds, or `factor` times its baseline if longer."""

    floor: float
    factor: float

    def limit(self, test: BaselineTest) -> float:
        return max(self.floor, self.factor * test.seconds)


SCREENING = Patience(1, 10)
# A wrong hang here would be a wrong reward, so a busy machine is allowed for.
GRADING = Patience(10, 30)


@dataclass(frozen=True)
class SuiteRun:
    outcomes: dict[str, str]
    uncollected: dict[str, str]  # files that could not be imported, with the error
    ending: Ending
    interrupted: str | None  # the test that was running at a timeout or crash
    events: list[dict[str, Any]]
    log: str
    controls: list[str]  # the outcomes of the tests that must fail, with "" for a missing one

    def describe_ending(self) -> str:
        cause = f" ({self.log})" * (self.ending in ("build", "services"))
        return f"{self.interrupted or 'the run'} {ENDINGS[self.ending]}{cause}"

    def using(self, source: str) -> set[str]:
        """The tests that reached for the `network`, the `clock` or `chance`, or ran a `race`."""
        return {event["unsteady"] for event in self.events if source in event.get("uses", ())}

    def not_passed(self, test_ids: Iterable[str]) -> list[str]:
        """A test that is missing or skipped has not passed."""
        return [test_id for test_id in test_ids if self.outcomes.get(test_id) != "passed"]


def job_of_tests(
    worker: Worker,
    tests: Iterable[BaselineTest] | None,
    patience: Patience = SCREENING,
    seconds: float = SUITE_SECONDS,
    only: Sequence[str] = (),
) -> dict[str, Any]:
    """For a plain run, with the default seed."""
    limits = doctests = None
    loading = seconds
    if tests is not None:
        tests, loading = list(tests), worker.bench.loading_limit
        limits = {test.test_id: patience.limit(test) for test in tests}
        doctests = {test.test_id: test.doctest for test in tests if test.doctest} or None
        seconds = 20 * patience.floor + patience.factor * sum(test.seconds for test in tests)
    job = {"limits": limits, "doctests": doctests, "describe": tests is None}
    job |= {"seconds": seconds, "loading": loading, "seed": 0}
    job |= dict.fromkeys(("trace", "record", "stall", "reverse", "controls"))
    return job | {"options": [*worker.bench.environment.test_options, *only], "only": only}


def run_tests(
    worker: Worker,
    tests: Iterable[BaselineTest] | None = None,
    files: Mapping[str, bytes] | None = None,
    *,
    patience: Patience = SCREENING,
    trace: bool = False,
    record: bool = False,
    reverse: bool = False,
    seed: int = 0,
    stall: float | None = None,
    controls: bool = False,
    only: Sequence[str] = (),
    seconds: float = SUITE_SECONDS,
    log: bool = False,
) -> SuiteRun:
    """Run these tests, or with None whatever pytest finds (in the files `only`), describing each.

    `random` gets `seed` before each test. A run that checks for luck must give another one.
    With a `stall`, even of 0, the network is refused and `SuiteRun.using` is filled.
    With `log`, the last megabyte of output is kept.
    """
    job = job_of_tests(worker, tests, patience, seconds, only)
    job |= {"trace": trace, "record": record, "seed": seed, "stall": stall, "reverse": reverse}
    library = worker.bench.modules(worker.tree) if controls else []
    # Named after the code under test, so that it cannot hold their names.
    salt = digest(*(worker.tree[path].data for path in library))
    names = [f"test_{digest(salt, number)}" for number in range(_CONTROLS * controls)]
    job |= {"controls": names, "library": library}
    job |= {"log_bytes": 1 << 20} if log else {}
    reply = worker.run("run_tests", files or {}, **job)
    outcomes, uncollected, running = {}, {}, None
    for event in reply.events:
        if "started" in event:
            running = str(event["started"])
        elif "test" in event:
            running = None
            # Two tests can share an id, and then both must pass.
            if outcomes.get(str(event["test"]), "passed") == "passed":
                outcomes[str(event["test"])] = str(event.get("outcome"))
        elif "uncollected" in event:
            uncollected[str(event["uncollected"])] = str(event.get("message")).strip()
    by_name = {test_id.rpartition("::")[2]: outcome for test_id, outcome in outcomes.items()}
    found = [by_name.get(name, "") for name in names]
    return SuiteRun(outcomes, uncollected, reply.ending, running, reply.events, reply.log, found)
