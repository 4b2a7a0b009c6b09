"""The `add` operation: sources become environments."""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path

from ..environments.building import Build, Builder
from ..environments.catalogue import STARTER_SOURCES
from ..environments.designs import build_key
from ..environments.recipes import Recipe
from ..environments.sources import Source, parse_source, repository_name
from ..environments.steadiness import UNIMPORTABLE
from ..environments.stopping import Stopped
from ..warehouse.errors import BadInput, TaskmillError
from ..warehouse.records import Environment, Record, SourceEvent, Task
from ..warehouse.text_files import read_text
from .context import Context, log
from .purged import Refusals
from .refusing import refused_sources, remember_refused

_MISSING = re.compile(r"(?i)import|install|requir|need|missing|not (found|available)|no module")
_PLATFORM = re.compile(r"(?i)windows|win32|mac ?os|darwin|pypy|python ?[<>=]* ?\d")
_MANY_SKIPS = 0.05
_LOST = (
    "%s was built again, since the engine has lost the image of environment %s. That one's tasks "
    "give only `error` verdicts until you load %s."
)

Order = tuple[Source, Recipe]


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
    images = (*context.store.values(Task, "image"), *context.store.values(Environment, "image"))
    if set(known) <= set(STARTER_SOURCES) and not any(images):  # a pool of its own needs none
        return list(STARTER_SOURCES)
    # A moved workspace keeps the environment of a folder that it can no longer see.
    return [name for name in known if not name.startswith("/") or Path(name).is_dir()]


def refresh_sources(context: Context, pauses: Iterable[float]) -> Added:
    """No source ends a refresh. One whose failure may pass is tried again after each pause."""
    names, missing = [], {}
    purged = refused_sources(context, configured := configured_sources(context))
    for name in (name for name in configured if name not in purged):
        try:
            parse_source(name)
        except BadInput as error:
            missing[name] = str(error)
            log.warning("Skipped %s. %s", name, error)
        else:
            names.append(name)
    result = add_sources(context, names, pauses)
    refusals = Refusals.of(context)  # which by now know any source that proved to be purged
    failed = {name: why for name, why in result.failed.items() if not refusals.of_source(name)}
    return replace(result, failed=failed | missing)


def add_sources(context: Context, names: Sequence[str], pauses: Iterable[float] = ()) -> Added:
    sources = {source.name: source for source in map(parse_source, names)}
    recipes = {name: recipe_for(context, source) for name, source in sources.items()}
    _mention_misnamed_tables(context, sources.values())
    store, result = context.store, Added()
    with store.writing():
        result.failed.update(refused_sources(context, sources))
        sources = {name: source for name, source in sources.items() if name not in result.failed}
        current = {row["source"]: row for row in context.fetch("source_states")}
        result.unchanged.extend(
            name
            for name, source in sources.items()
            if source.pinned and current.get(name, {}).get("recipe") == recipes[name].text
            if not recipes[name].has_image  # which the engine may have lost
        )
        pending = [
            (s, recipes[name]) for name, s in sources.items() if name not in result.unchanged
        ]
        if not pending:
            return result
        built = store.read(Environment, environment_id=store.values(SourceEvent, "environment_id"))
        known = {build_key(e.tree_id, e.recipe): e for e in built}
        work = partial(build_source, builder=context.builder, known=known)
        log.info("Building environments: 0 of %d", len(pending))
        for done, build in enumerate(_builds(context, work, pending, pauses), 1):
            name, before = build.source.name, current.get(build.source.name, {})
            if build.environment is None:
                result.failed[name] = build.failure or ""
                log.warning("Skipped %s. %s", name, build.failure)
                if build.purged:
                    remember_refused(context, build.source, build.purged)
            elif (before.get("environment_id"), before.get("commit")) == (
                build.environment.environment_id,
                build.commit,
            ):
                result.unchanged.append(name)
            else:
                store.append(_rows(build, build.environment, store.next_sequence(SourceEvent)))
                result.built.append(name)
                _mention_gaps(build)
                if build.lost:
                    log.warning(_LOST, name, build.lost.environment_id, build.lost.image)
            log.info("Building environments: %d of %d (%s)", done, len(pending), name)
    return result


def _builds(
    context: Context, work: Callable[[Order], Build], orders: list[Order], pauses: Iterable[float]
) -> Iterator[Build]:
    for pause in (*pauses, None):
        again = []
        for build in context.run_batches(work, orders):
            if build.may_pass and pause is not None:
                again.append(build.source)
            else:
                yield build
        if pause is None or not again:
            return
        names = ", ".join(source.name for source in again)
        log.info("Trying again in %g s: %s", pause, names, extra={"lasting": True})
        time.sleep(pause)
        orders = [order for order in orders if order[0] in again]


def build_source(order: Order, builder: Builder, known: Mapping[str, Environment]) -> Build:
    try:
        return builder.build(*order, known)
    except (TaskmillError, OSError, Stopped):
        raise  # the machine's or the user's doing, which the other sources would meet too
    except Exception as error:
        return Build(order[0], failure=f"A fault in taskmill: {type(error).__name__}: {error}")


def recipe_for(context: Context, source: Source) -> Recipe:
    tables = context.settings.source
    key = _table_of(source, tables)
    recipe = Recipe() if key is None else Recipe.parse(tables[key].model_dump_json())
    if (path := Path(recipe.dockerfile or "")).is_absolute():
        # By its text, so that an edit gives a new environment and a move does not.
        text = read_text(path, "the Dockerfile ")
        return replace(recipe, dockerfile=path.name, dockerfile_text=text)
    return recipe


def _table_of(source: Source, keys: Collection[str]) -> str | None:
    short = (key for key in keys if repository_name(key) == source.short_name and "/" not in key)
    return source.name if source.name in keys else next(short, None)


def _mention_misnamed_tables(context: Context, sources: Iterable[Source]) -> None:
    """A table for no source at hand may be for a later one, so only a near miss is mentioned."""
    tables = context.settings.source
    for source in sources:
        near = get_close_matches(source.short_name, list(tables), 1, 0.8)
        if near and _table_of(source, tables) is None:
            log.warning(
                "[source.%s] does not apply to %s, whose table would be [source.%s].",
                *(near[0], source.name, source.short_name),
            )


def _mention_gaps(build: Build) -> None:
    tests, source = build.baseline.tests if build.baseline else (), build.source
    if build.environment and build.environment.compiled and not build.environment.build_command:
        log.warning(
            "%s: its extensions cannot be compiled in the sandbox, so changes to their sources "
            "are not graded. Give it a compiler, or a `build_command` under [source.%s].",
            *(source.name, source.short_name),
        )
    remedy = f"Name what is missing in `extra_requirements` under [source.{source.short_name}]."
    if missing := [test for test in tests if (test.excluded or "").startswith(UNIMPORTABLE)]:
        first = f"{missing[0].test_id} {missing[0].excluded}"
        advice = f" {remedy}" * bool(re.search("No module|could not import", first))
        log.warning("%s: test files left out: %d. %s.%s", source.name, len(missing), first, advice)
    skipped = [test for test in tests if _MISSING.search(test.detail or "")]
    skipped = [test for test in skipped if not _PLATFORM.search(test.detail or "")]
    if len(skipped) > max(2, _MANY_SKIPS * len(tests)):
        (commonest, _), *_ = Counter(test.detail for test in skipped).most_common()
        log.warning(
            '%s: %d of %d tests seem to skip for want of a dependency, most with "%s". %s',
            *(source.name, len(skipped), len(tests), commonest, remedy),
        )


def _rows(build: Build, environment: Environment, sequence: int) -> list[Record]:
    event = SourceEvent(
        source=build.source.name,
        sequence=sequence,
        environment_id=environment.environment_id,
        commit=build.commit,
    )
    return [*(build.baseline.rows if build.baseline else ()), environment, event]
