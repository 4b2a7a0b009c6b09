"""The commands. Heavy imports wait until a command needs them."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from ..warehouse.errors import BadInput, Fault
from ..warehouse.layout import SETTINGS_FILE, Layout
from . import summaries
from .terminal import say, say_json, show_progress

if TYPE_CHECKING:
    from ..api import Workspace

app = typer.Typer(
    help="Turn repositories into reinforcement-learning tasks, and keep their rewards honest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

DEFAULT = Path("workspace")
Root = Annotated[
    Path,
    typer.Option(
        "-w", "--workspace", envvar="TASKMILL_WORKSPACE", metavar="DIR", help="The workspace."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Config = Annotated[
    Path | None,
    typer.Option("-c", "--config", metavar="FILE", help=f"Settings, in place of {SETTINGS_FILE}."),
]
OverlayId = Annotated[
    str | None, typer.Option("--overlay", metavar="ID", help="An overlay of the task.")
]


def _open(root: Path, config: Path | None) -> "Workspace":
    from ..api import Workspace

    show_progress()
    return Workspace(root, config)


def _finish(result: Any, as_json: bool, describe: Callable[[Any], str], good: bool = True) -> None:
    if as_json:
        say_json(result)
    else:
        say(describe(result))
    raise typer.Exit(0 if good else 1)


def _option(root: Path) -> str:
    """The -w that a suggested command needs."""
    return "" if root == DEFAULT else f" -w {shlex.quote(str(root))}"


@app.command()
def run(
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="STAGE", help="build, grow, overlay, rollout, harden, validate or export."
        ),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Run the refresh flow, from sources to an export."""
    from ..flows.launch import run

    summary = run(_open(root, config), only or ())
    _finish(summary, as_json, lambda s: summaries.refresh(s, _option(root)), summary.succeeded)


@app.command()
def init(root: Root = DEFAULT, as_json: AsJson = False) -> None:
    """Write a commented taskmill.toml into the workspace."""
    from ..api.settings_file import write_example

    path = write_example(root.expanduser())
    _finish({"settings": path}, as_json, lambda _: f"Wrote {path}")


@app.command()
def doctor(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Say what works on this machine, and how to mend the rest."""
    result = _open(root, config).doctor()
    _finish(result, as_json, summaries.diagnosis, result.healthy)


@app.command()
def prune(
    everything: Annotated[
        bool, typer.Option("--all", help="Also those that this workspace uses.")
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Remove taskmill's unused Docker images. Each is built again when needed."""
    _finish(_open(root, config).prune(everything=everything), as_json, summaries.pruned)


@app.command()
def add(
    sources: Annotated[
        list[str], typer.Argument(help="pypi:NAME==VERSION, GIT_URL[@REV] or a folder.")
    ],
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Build environments from sources."""
    result = _open(root, config).add(*sources)
    _finish(result, as_json, summaries.added, not result.failed)


@app.command()
def grow(
    factor: Annotated[float | None, typer.Option(help="Multiply the pool. [default: 3]")] = None,
    to: Annotated[int | None, typer.Option(metavar="N", help="Grow to this many tasks.")] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="repair, implement, write-tests, question or history.")
    ] = None,
    catalogue: Annotated[
        bool, typer.Option("--catalogue", help="Add libraries from taskmill's catalogue.")
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Grow the pool from the workspace's sources."""
    result = _open(root, config).grow(factor=factor, to=to, kinds=kind or (), catalogue=catalogue)
    _finish(result, as_json, summaries.growth, result.reached)


@app.command("import")
def import_tasks(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    repository: Annotated[
        list[str] | None,
        typer.Option(metavar="GIT", help="A clone or git URL that has the rows' commits."),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Read other tools' tasks, and admit those that can run here."""
    result = _open(root, config).import_tasks(*paths, repositories=repository or ())
    _finish(result, as_json, summaries.imported, not result.bad_rows)


@app.command()
def overlay(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Lay constraints over part of the pool."""
    count = _open(root, config).overlay()
    _finish({"new_overlays": count}, as_json, lambda _: f"New overlays: {count}.")


@app.command()
def rollout(
    checkpoint: Annotated[str, typer.Option(metavar="NAME", help="search is built in.")],
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Sample rollouts and grade them."""
    count = _open(root, config).rollout(checkpoint)
    _finish({"new_rollouts": count}, as_json, lambda _: f"New rollouts: {count}.")


@app.command()
def checkout(
    task: Annotated[str, typer.Argument(help="A task's id, or the start of it.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    overlay: OverlayId = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write what the agent would see, and print its prompt."""
    result = _open(root, config).checkout(task, folder, overlay=overlay)
    _finish(result, as_json, lambda found: summaries.checkout(found, _option(root)))


@app.command()
def grade(
    task: Annotated[str | None, typer.Argument(help="A task's id, or the start of it.")] = None,
    patch: Annotated[Path | None, typer.Option(metavar="FILE", help="A diff; - for stdin.")] = None,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="For a question.")] = None,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Commands, for a terminal task.")
    ] = None,
    overlay: OverlayId = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="NAME", help="Grade its rollouts that lack a verdict.")
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Grade one submission, or a checkpoint's stored rollouts."""
    is_given = any(part is not None for part in (patch, answer, script))
    if checkpoint is not None and task is None and not is_given and overlay is None:
        outcomes = _open(root, config).grade_rollouts(checkpoint)
        if "error" in outcomes:
            raise Fault(
                f"Grading failed ({summaries.counts(outcomes)}). The verdicts view says why."
            )
        _finish(outcomes, as_json, lambda _: f"New verdicts: {summaries.counts(outcomes)}.")
    if checkpoint is not None or task is None or not is_given:
        raise BadInput(
            "Give either TASK --patch FILE (or --answer or --script), or --checkpoint NAME."
        )
    from ..api.patch_files import read_patch
    from ..api.text_files import read_text

    data, commands = patch and read_patch(patch), script and read_text(script)
    result = _open(root, config).grade(task, data, answer=answer, script=commands, overlay=overlay)
    if result.success is None:
        raise Fault(f"The patch could not be graded: {summaries.graded(result)}")
    _finish(result, as_json, summaries.graded, result.success)


@app.command()
def harden(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Find wrong passes, mend their verifiers and regrade."""
    _finish(_open(root, config).harden(), as_json, summaries.hardening)


@app.command()
def validate(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Run the quality gate."""
    gate = _open(root, config).validate()
    _finish(gate, as_json, summaries.gate, gate.passed)


@app.command()
def report(
    output: Annotated[Path | None, typer.Option("-o", "--output", metavar="FILE")] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write the HTML quality report."""
    path = _open(root, config).report(output)
    _finish({"report": path}, as_json, lambda _: summaries.near(path))


@app.command()
def export(
    format: Annotated[str, typer.Argument(help="parquet.")],
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="A new or empty folder.")
    ] = None,
    keep_failed_groups: Annotated[
        bool, typer.Option("--keep-failed-groups", help="Also groups with no success.")
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write tasks and scored rollouts for a trainer."""
    result = _open(root, config).export(format, output, keep_failed_groups=keep_failed_groups)
    _finish(result, as_json, summaries.export)


@app.command()
def sql(
    query: Annotated[str | None, typer.Argument(help="Without one, lists the views.")] = None,
    format: Annotated[Literal["table", "csv", "json", "parquet"], typer.Option()] = "table",
    root: Root = DEFAULT,
    as_json: AsJson = False,
) -> None:
    """Query the workspace with DuckDB."""
    import duckdb

    from ..warehouse.query import connect, named_query, query_error, select
    from .tables import print_result

    with connect(Layout(root.expanduser().resolve())) as connection:
        try:
            relation = select(connection, named_query("views") if query is None else query)
            if query is None and format == "table" and not as_json:
                say("\n".join(f"{view}: {columns}" for view, columns in relation.fetchall()))
            else:
                print_result(relation, "json" if as_json else format)
        except duckdb.Error as error:
            raise query_error(error) from error


@app.command()
def show(
    id: Annotated[str, typer.Argument(help="An id or the start of one; TASK@N for a verifier.")],
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Read one task, rollout, verifier, overlay or case."""
    _finish(_open(root, config).show(id), as_json, summaries.record)
