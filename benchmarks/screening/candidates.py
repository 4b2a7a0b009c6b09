"""Real libraries, and faults drawn from them in the same way every time."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from taskmill.api import Workspace
from taskmill.environments.baseline import Baseline
from taskmill.environments.flaws import Flaw, slips
from taskmill.environments.workbench import Workbench
from taskmill.verifiers.model_faults import function_at

LIBRARIES = (
    *("isodate==0.7.2", "toolz==1.2.0", "boltons==26.2.0", "sqlparse==0.6.1"),
    *("inflection==0.6.1", "cachetools==8.0.5", "tabulate==0.10.0", "semver==3.2.2"),
    *("markdown==3.11.4", "marshmallow==4.4.0"),
)


@dataclass(frozen=True)
class Library:
    name: str
    bench: Workbench
    baseline: Baseline
    flaws: list[Flaw]


def libraries(root: str, pins: Sequence[str], count: int) -> Iterator[Library]:
    """Builds those that the workspace lacks."""
    workspace, sources = Workspace(root), [f"pypi:{pin}" for pin in pins]
    if failed := workspace.add(*sources).failed:
        raise SystemExit(str(failed))
    context = workspace._context
    built = {row["source"]: row["environment_id"] for row in context.fetch("source_states")}
    for source in sources:
        bench, baseline = context.bench(built[source]), context.baseline(built[source])
        yield Library(bench.environment.repo_id, bench, baseline, _draw(bench, baseline, count))


def _draw(bench: Workbench, baseline: Baseline, count: int) -> list[Flaw]:
    """One from each function that the tests run, then a second from each, and so on."""
    functions = list(baseline.functions)
    random.Random(0).shuffle(functions)
    each = ((f for f in slips(function_at(bench, c), c) if f.is_valid) for c in functions)
    turns = itertools.chain.from_iterable(itertools.zip_longest(*each))
    return list(itertools.islice(filter(None, turns), count))
