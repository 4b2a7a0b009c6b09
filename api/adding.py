"""The `add` operation: sources become environments."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ..environments.building import Build, build_environment
from ..environments.sources import STARTER_SOURCES, parse_source
from ..environments.steadiness import UNIMPORTABLE
from ..warehouse.records import Environment, Record, SourceEvent
from .context import Context, log


@dataclass(frozen=True)
class Added:
    built: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # with the cause


def configured_sources(context: Context) -> list[str]:
    """What a refresh builds: the settings' sources, else the workspace's own, else the starters."""
    if context.settings.sources:
        return context.settings.sources
    known = [row["source"] for row in context.fetch("sources")]
    if set(known) <= set(STARTER_SOURCES):
        return list(STARTER_SOURCES)
    # A moved workspace keeps the environment of a folder that it can no longer see.
    return [name for name in known if not name.startswith("/") or Path(name).is_dir()]


def add_sources(context: Context, names: Sequence[str]) -> Added:
    sources = {source.name: source for source in map(parse_source, names)}
    store, result = context.store, Added()
    with store.writing():
        current = {row["source"]: row["environment_id"] for row in context.fetch("sources")}
        result.unchanged.extend(
            n for n, source in sources.items() if source.pinned and n in current
        )
        pending = [source for name, source in sources.items() if name not in result.unchanged]
        if not pending:
            return result
        work = partial(
            build_environment,
            layout=context.layout,
            sandbox=context.sandbox,
            limits=context.limits,
            known={environment.tree_id: environment for environment in store.read(Environment)},
        )
        log.info("Building environments: 0 of %d", len(pending))
        for done, build in enumerate(context.run_batches(work, pending), 1):
            name = build.source.name
            if build.environment is None:
                result.failed[name] = build.failure or ""
                log.warning("Skipped %s. %s", name, build.failure)
            elif current.get(name) == build.environment.environment_id:
                result.unchanged.append(name)
            else:
                store.append(_rows(build, build.environment, store.next_sequence(SourceEvent)))
                result.built.append(name)
                _mention_gaps(build)
            log.info("Building environments: %d of %d (%s)", done, len(pending), name)
    return result


def _mention_gaps(build: Build) -> None:
    tests = build.baseline.tests if build.baseline else ()
    if missing := [test for test in tests if (test.excluded or "").startswith(UNIMPORTABLE)]:
        log.warning(
            "%s: test files left out: %d. %s %s",
            *(build.source.name, len(missing), missing[0].test_id, missing[0].excluded),
        )


def _rows(build: Build, environment: Environment, sequence: int) -> list[Record]:
    event = SourceEvent(
        source=build.source.name, sequence=sequence, environment_id=environment.environment_id
    )
    if (baseline := build.baseline) is None:
        return [event]
    return [*baseline.tests, *baseline.cases, *baseline.functions, environment, event]
