"""The `import` operation: other tools' tasks are read, run where they can be, and stored."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from ..environments.baseline import Baseline
from ..environments.designs import build_key
from ..environments.history import Bases
from ..environments.installers import BuildError, ToolError
from ..environments.pools import CommitRow, FunctionRow, HarborTask, Imported, Pool, read_pools
from ..environments.pools.rows import Rows
from ..environments.recipes import Recipe
from ..environments.runtimes import index_answers
from ..environments.sandboxes.engine import engine
from ..environments.sources import Source, open_repository, parse_source
from ..environments.testing import run_tests
from ..environments.trees import tree_id
from ..environments.workbench import Workbench
from ..environments.workers import Worker
from ..rollouts.readers import stream_rollouts
from ..verifiers.drafts import Admitted, Draft
from ..verifiers.function_tasks import EMPTY_TREE, admit_function
from ..verifiers.image_admission import ImageAdmission
from ..verifiers.imported import Baselines, admit_in_repository
from ..verifiers.rejections import Rejected, Unverifiable
from ..warehouse.errors import BadInput, Fault
from ..warehouse.records import BadRow, Environment, ParkedTask, Record, Status, Task
from .adding import recipe_for
from .context import Context, log
from .grading import grade_rollouts
from .joining import join_waiting
from .refusing import admissible
from .splitting import assign_splits, store_exclusions

_FUNCTIONS_IN_BATCH = 20

Outcome = tuple[Imported, Admitted | Rejected | Unverifiable]
Batch = Callable[[], list[Outcome]]


@dataclass(frozen=True)
class Importing:
    """Counts of the tasks that were read. `known` are those that were in the pool already."""

    admitted: int
    unverified: int
    quarantined: int
    known: int
    reasons: dict[str, str]  # by external id, for those that were not admitted
    bad_rows: list[BadRow]
    passed_over: list[str] = field(default_factory=list)
    joined: int = 0  # rollouts that were waiting for these tasks
    rollout_files: list[str] = field(default_factory=list)  # not read, for want of a checkpoint


def import_tasks(context: Context, paths: Sequence[Path], repositories: Sequence[str]) -> Importing:
    others: list[str] = []

    def note_rollouts(path: Path, rows: Rows) -> bool:
        others.extend([str(path)] * (stream_rollouts(path, rows, {}) is not None))
        return others[-1:] == [str(path)]

    pool = read_pools(paths, note_rollouts)
    if others and not (pool.tasks or pool.bad_rows):
        raise BadInput(f"{others[0]} holds rollouts. Say whose they are with --checkpoint NAME.")
    return replace(store_pool(context, pool, repositories), rollout_files=others)


def store_pool(context: Context, pool: Pool, repositories: Sequence[str]) -> Importing:
    sources, store = [parse_source(name) for name in repositories], context.store
    with store.writing(), _admission(context) as in_images:
        pool = admissible(context, pool, sources)
        store_exclusions(context)
        store.append(pool.bad_rows)
        stored = set(store.values(Task, "task_id"))
        rows = list({row.task_id: row for row in pool.tasks if row.task_id not in stored}.values())
        pairs = zip(store.values(Task, "task_id"), store.values(Task, "keys"), strict=True)
        owners = {key: task_id for task_id, keys in pairs for key in keys}
        counts, reasons = Counter[Status](), {}
        for outcomes in context.run_in_order(_batches(context, rows, sources, in_images)):
            admitted: list[Admitted] = []
            others: list[Record] = []
            for row, result in outcomes:
                keys = result.task.keys if isinstance(result, Admitted) else ()
                if twin := next((owners[key] for key in keys if key in owners), None):
                    result = Rejected("duplicate", f"task {twin}")
                if isinstance(result, Admitted):
                    owners.update(dict.fromkeys(keys, row.task_id))
                    admitted.append(result)
                    counts["admitted"] += 1
                    continue
                others.append(parked := replace(_parked(row, result), duplicate_of=twin))
                others += (
                    [_draft(row).rejection(None, result)] if isinstance(result, Rejected) else []
                )
                counts[parked.status] += 1
                reasons[row.external_id] = parked.reason
            _store(context, admitted, others)
            log.info("Importing: %d of %d tasks", counts.total(), len(rows))
        joined = join_waiting(context)
        if (joined or _lack_verdicts(context, pool)) and not context.isolation_problem(""):
            grade_rollouts(context, None)
    sizes = (counts["admitted"], counts["unverified"], counts["quarantined"])
    return Importing(
        *sizes, len(pool.tasks) - len(rows), reasons, pool.bad_rows, pool.passed_over, joined
    )


def _lack_verdicts(context: Context, pool: Pool) -> bool:
    """An import that was cut short may have joined rollouts to these tasks, and not graded them."""
    ungraded = {row["task_id"] for row in context.fetch("ungraded_rollouts", checkpoint=None)}
    return any(row.task_id in ungraded for row in pool.tasks)


@contextmanager
def _admission(context: Context) -> Iterator[Callable[[], ImageAdmission]]:
    """It is made only if needed, since choosing a sandbox takes time."""

    def stored(name: str) -> tuple[Baseline, Environment] | None:
        found = context.store.read(Environment, environment_id=name)
        return (context.baseline(name), found[0]) if found else None

    @cache
    def admission() -> ImageAdmission:
        recipe = partial(_recipe_of, context)
        namespace = context.settings.images.namespace
        return ImageAdmission(context.builder, Baselines(stored), recipe, namespace)

    try:
        yield admission
    finally:
        if admission.cache_info().currsize:
            admission().tidy(set(context.store.values(Environment, "environment_id")))


def _recipe_of(context: Context, name: str) -> Recipe:
    return recipe_for(context, Source(name, "folder", name))


def _store(context: Context, admitted: list[Admitted], others: list[Record]) -> None:
    """A task that is parked for the same reason as before is not stored again."""
    parked = [row for row in others if isinstance(row, ParkedTask)]
    earlier = context.store.read(ParkedTask, task_id=[row.task_id for row in parked])
    last = {row.task_id: row for row in earlier}
    changed = [
        replace(row, sequence=last[row.task_id].sequence + 1) if row.task_id in last else row
        for row in parked
        if row.task_id not in last or last[row.task_id].reason != row.reason
    ]
    assign_splits(context, [*parked, *(found.task for found in admitted)])
    context.store_tasks(admitted, [*changed, *(r for r in others if not isinstance(r, ParkedTask))])


def _draft(row: Imported) -> Draft:
    shape = f"imported_{row.kind}" if isinstance(row, CommitRow) else row.kind
    return Draft(row.task_id, row.source, shape, external_id=row.external_id)


def _parked(row: Imported, why: Rejected | Unverifiable) -> ParkedTask:
    detail = f": {why.detail}" if isinstance(why, Rejected) and why.detail else ""
    commit = row if isinstance(row, CommitRow) else None
    return ParkedTask(
        task_id=row.task_id,
        sequence=1,
        external_id=row.external_id,
        source=row.source,
        repo_id=row.repo_id,
        kind=row.kind,
        status="quarantined" if isinstance(why, Rejected) else "unverified",
        reason=f"{why}{detail}".rstrip(". ") + ".",
        statement=row.statement,
        reference_patch=commit and commit.reference_patch,
        fail_to_pass=commit.fail_to_pass if commit else (),
        pass_to_pass=commit.pass_to_pass if commit else (),
        preconditions=row.preconditions if isinstance(row, FunctionRow) else None,
        original=row.original,
    )


def _attempt(row: Imported, admit: Callable[[Draft], Admitted]) -> list[Outcome]:
    try:
        return [(row, admit(_draft(row)))]
    except (Rejected, Unverifiable) as error:
        return [(row, error)]
    except Fault as error:  # such as an image that does not start, which should stop no other row
        return [(row, Unverifiable(str(error)))]


def _refusal(rows: Sequence[Imported], reason: str) -> Batch:
    return lambda: [(row, Unverifiable(reason)) for row in rows]


def _batches(
    context: Context,
    rows: list[Imported],
    sources: list[Source],
    in_images: Callable[[], ImageAdmission],
) -> list[Batch]:
    batches: list[Batch] = []
    families: dict[str, list[FunctionRow]] = {}
    for row in rows:
        if isinstance(row, FunctionRow):
            families.setdefault(row.repo_id, []).append(row)
        elif isinstance(row, HarborTask):
            batches.append(partial(_attempt, row, partial(in_images().terminal, found=row)))
    for name, members in families.items():
        batches += _function_batches(context, name, members)
    commits = [row for row in rows if isinstance(row, CommitRow)]
    return batches + (_commit_batches(context, commits, sources, in_images()) if commits else [])


def _function_batches(context: Context, name: str, rows: list[FunctionRow]) -> list[Batch]:
    try:
        context.require_isolation("Its code")
        recipe = _recipe_of(context, name)
        wanted = build_key(tree_id(EMPTY_TREE), recipe.text)
        known = context.store.read(Environment, repo_id=name, tree_id=tree_id(EMPTY_TREE))
        found = next((e for e in known if build_key(e.tree_id, e.recipe) == wanted), None)
        base = context.builder.bench(found) if found else _function_base(context, name, recipe)
    except (BadInput, BuildError) as error:
        return [_refusal(rows, str(error))]

    def admit_all(part: list[FunctionRow]) -> list[Outcome]:
        with Worker.warm(base, base.tree) as worker:
            each = (
                (row, partial(admit_function, row=row, base=base, worker=worker)) for row in part
            )
            return [outcome for row, admit in each for outcome in _attempt(row, admit)]

    size = _FUNCTIONS_IN_BATCH
    return [partial(admit_all, rows[at : at + size]) for at in range(0, len(rows), size)]


def _function_base(context: Context, name: str, recipe: Recipe) -> Workbench:
    bench = context.builder.prepare(EMPTY_TREE, name, recipe)
    with Worker(bench, bench.tree) as worker:
        modules = next((e["modules"] for e in run_tests(worker).events if "modules" in e), ())
    return replace(bench, environment=replace(bench.environment, warm_modules=tuple(modules)))


def _commit_batches(
    context: Context, rows: list[CommitRow], named: list[Source], in_images: ImageAdmission
) -> list[Batch]:
    """A repository that is at hand is preferred to an image, since it needs no Docker."""
    at_hand = [_named_repository(context, source) for source in named]
    at_hand += context.repositories().values()
    try:
        with engine(seconds=20) as api:
            api.ping()
        no_engine = None
    except Fault as error:
        no_engine = str(error)
    batches: list[Batch] = []
    waiting: list[Outcome] = []
    for row in rows:
        found = ((b, b.repository.resolve(row.commit)) for b in at_hand)
        bases, commit = next(((b, commit) for b, commit in found if commit), (None, None))
        ways = [] if no_engine else [partial(in_images.row, row=row)]
        refusal = context.isolation_problem("Its code") if bases else None
        if bases and commit and not refusal:
            given = {"bases": bases, "commit": commit, "baselines": in_images.baselines}
            ways.insert(0, partial(admit_in_repository, row=row, **given))
        elif not bases:
            refusal = (
                f"Neither its repository nor its image is at hand. Give a clone of "
                f"{row.repository} with --repository, or use {row.images[0]}. {no_engine}"
            )
        if not row.statement:
            waiting.append((row, Unverifiable("It has no problem_statement. Add one.")))
        elif ways:
            batches.append(partial(_attempt, row, partial(_first_that_runs, ways)))
        else:
            waiting.append((row, Unverifiable(refusal)))
    return [lambda: waiting, *batches]


def _first_that_runs(ways: Sequence[Callable[[Draft], Admitted]], draft: Draft) -> Admitted:
    """If none does, the first one's reason is given.

    A verifier is for good, so a weak one is not taken while an outage may be what stops the clone.
    """
    try:
        return ways[0](draft)
    except Unverifiable as first:
        with suppress(Unverifiable):
            for way in ways[1:]:
                found = way(draft)
                may_pass = found.verifier.weak and isinstance(first.__cause__, ToolError)
                if not may_pass or index_answers():
                    return found
        raise first from None


def _named_repository(context: Context, source: Source) -> Bases:
    recipe = recipe_for(context, source)
    try:
        with context.builder.access(recipe if source.kind == "git" else Recipe()):
            repository = open_repository(source, context.layout.cache, refresh=True)
    except BuildError as error:
        raise BadInput(f"{source.name}: {error}") from None
    if repository is None:
        raise BadInput(f"{source.name} is not a git repository. Name a clone or a git URL.")
    return Bases(context.builder, repository, source.short_name, recipe, (), ())
