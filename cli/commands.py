"""The commands. Heavy imports wait until a command needs them."""

from pathlib import Path
from typing import Annotated

import typer

from ..warehouse.errors import BadInput, Fault
from . import (
    checkpoints,
    compacting,
    exports,
    hardening,
    hardening_summaries,
    overlays,
    purging,
    quality,
    querying,
    refreshing,
    reporting,
    rewards,
    rollout_summaries,
    serving,
    summaries,
    wording,
)
from .options import (
    DEFAULT,
    AsJson,
    Config,
    OverlayId,
    Root,
    finish,
    open_workspace,
    show_result,
    workspace_option,
)

app = typer.Typer(
    help="Turn repositories into reinforcement-learning tasks, and keep their rewards honest.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("taskmill", version("taskmill"))
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.add_typer(checkpoints.app, name="checkpoint")
app.add_typer(hardening.findings, name="finding")


app.command()(refreshing.run)
app.command()(refreshing.schedule)


@app.command()
def init(root: Root = DEFAULT, as_json: AsJson = False) -> None:
    """Write a commented taskmill.toml into the workspace."""
    from ..api.settings_file import write_example

    path = write_example(root.expanduser())
    finish({"settings": path}, as_json, lambda _: f"Wrote {path}")


@app.command()
def doctor(root: Root = DEFAULT, config: Config = None, as_json: AsJson = False) -> None:
    """Say what works on this machine, and how to mend the rest."""
    result = open_workspace(root, config).doctor()
    finish(result, as_json, summaries.diagnosis, result.healthy)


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
    finish(open_workspace(root, config).prune(everything=everything), as_json, summaries.pruned)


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
    result = open_workspace(root, config).add(*sources)
    finish(result, as_json, summaries.added, not result.failed)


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
    model: Annotated[
        str | None, typer.Option(metavar="CHECKPOINT", help="Have it write faults and statements.")
    ] = None,
    max_usd: Annotated[float | None, typer.Option(metavar="USD", help="A spending cap.")] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Grow the pool from the workspace's sources."""
    result = open_workspace(root, config).grow(
        factor=factor, to=to, kinds=kind or (), catalogue=catalogue, model=model, max_usd=max_usd
    )
    has_faults = bool(result.written and result.written.errors)
    finish(result, as_json, summaries.growth, result.reached, has_faults)


@app.command("import")
def import_files(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    repository: Annotated[
        list[str] | None,
        typer.Option(metavar="GIT", help="A clone or git URL that has the rows' commits."),
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose rollouts these are.")
    ] = None,
    task: Annotated[
        str | None, typer.Option(metavar="ID", help="Their task, if the files do not say.")
    ] = None,
    overlay: OverlayId = None,
    effort: Annotated[
        str | None, typer.Option(metavar="LEVEL", help="low, medium or high.")
    ] = None,
    group: Annotated[
        str | None, typer.Option(metavar="NAME", help="Keeps this run apart from earlier ones.")
    ] = None,
    patch: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What one trajectory submitted; - for stdin."),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Read other tools' tasks, or with --checkpoint their rollouts too."""
    from ..api.patch_files import read_patch

    workspace, clones = open_workspace(root, config), repository or ()
    if checkpoint is None:
        if any(given is not None for given in (task, overlay, effort, group, patch)):
            raise BadInput("Those options are for rollouts. Say whose with --checkpoint NAME.")
        tasks = workspace.import_tasks(*paths, repositories=clones)
        finish(tasks, as_json, summaries.imported, not tasks.bad_rows)
    result = workspace.import_rollouts(
        *paths,
        checkpoint=checkpoint,
        task=task,
        overlay=overlay,
        effort=effort,
        group=group,
        patch=patch and read_patch(patch),
        repositories=clones,
    )
    is_clean = not result.bad_rows and not (result.tasks and result.tasks.bad_rows)
    finish(result, as_json, rollout_summaries.rollout_import, is_clean, "error" in result.verdicts)


app.command()(overlays.overlay)


@app.command()
def rollout(
    checkpoint: Annotated[str, typer.Option(metavar="NAME", help="search is built in.")],
    task: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="These tasks, and their overlays.")
    ] = None,
    kind: Annotated[list[str] | None, typer.Option(help="Only tasks of this kind.")] = None,
    effort: Annotated[
        list[str] | None, typer.Option(metavar="LEVEL", help="Only this effort level.")
    ] = None,
    prompts: Annotated[int | None, typer.Option(metavar="N", help="How many to draw.")] = None,
    group_size: Annotated[
        int | None, typer.Option("-n", "--group-size", metavar="N", help="Rollouts in a group.")
    ] = None,
    concurrency: Annotated[int | None, typer.Option(metavar="N", help="Rollouts at once.")] = None,
    max_usd: Annotated[float | None, typer.Option(metavar="USD", help="A spending cap.")] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Sample rollouts and grade them."""
    result = open_workspace(root, config).rollout(
        checkpoint,
        tasks=task or (),
        kinds=kind or (),
        efforts=effort or (),
        prompts=prompts,
        group_size=group_size,
        concurrency=concurrency,
        max_usd=max_usd,
    )
    has_faults = bool(result.errors) or "error" in result.verdicts
    finish(result, as_json, rollout_summaries.sampling, result.complete, has_faults)


@app.command()
def compare(
    a: Annotated[str, typer.Argument(metavar="A", help="A checkpoint.")],
    b: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    effort: Annotated[str | None, typer.Option(metavar="LEVEL", help="Only this one.")] = None,
    reported: Annotated[
        bool, typer.Option("--reported", help="Use other tools' verdicts in place of ours.")
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Set two checkpoints side by side on their shared tasks."""
    result = open_workspace(root, config).compare(a, b, effort=effort, reported=reported)
    finish(result, as_json, rollout_summaries.comparison)


@app.command()
def checkout(
    task: Annotated[str, typer.Argument(help="A task's id, or the start of it.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    overlay: OverlayId = None,
    effort: Annotated[
        str, typer.Option(metavar="LEVEL", help="The budget: low, medium or high.")
    ] = "medium",
    image: Annotated[
        bool | None,
        typer.Option(help="Build an image to run an agent in. By default, if it runs in Docker."),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write what the agent would see, and print its prompt. --json has all that a harness needs."""
    workspace = open_workspace(root, config)
    result = workspace.checkout(task, folder, overlay=overlay, effort=effort, image=image)
    finish(result, as_json, lambda found: summaries.checkout(found, workspace_option(root)))


@app.command()
def grade(
    task: Annotated[str | None, typer.Argument(help="A task's id, or the start of it.")] = None,
    patch: Annotated[Path | None, typer.Option(metavar="FILE", help="A diff; - for stdin.")] = None,
    answer: Annotated[str | None, typer.Option(metavar="TEXT", help="For a question.")] = None,
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Commands, for a terminal task.")
    ] = None,
    overlay: OverlayId = None,
    trajectory: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="One rollout, from any harness that imports."),
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="NAME", help="Grade its rollouts that lack a verdict.")
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Grade one submission, or a checkpoint's stored rollouts."""
    is_given = any(part is not None for part in (patch, answer, script, trajectory))
    if checkpoint is not None and task is None and not is_given and overlay is None:
        outcomes = open_workspace(root, config).grade_rollouts(checkpoint)
        if "error" in outcomes:
            raise Fault(f"Grading failed ({wording.counts(outcomes)}). The verdicts view says why.")
        finish(outcomes, as_json, lambda _: f"New verdicts: {wording.counts(outcomes)}.")
    if checkpoint is not None or task is None or not is_given:
        raise BadInput(
            "Give either TASK --patch FILE (or --trajectory, --answer or --script), "
            "or --checkpoint NAME."
        )
    from ..api.patch_files import read_patch_to_grade
    from ..warehouse.text_files import read_text

    data, commands = patch and read_patch_to_grade(patch), script and read_text(script)
    result = open_workspace(root, config).grade(
        task, data, answer=answer, script=commands, overlay=overlay, trajectory=trajectory
    )
    unknown = [found for found in result.constraints if found.outcome == "error"]
    if result.success is None and result.grade.outcome != "error" and all(f.lacks for f in unknown):
        show_result(result, as_json, summaries.graded)
        lacking = ", ".join(dict.fromkeys(found.lacks or "" for found in unknown))
        raise BadInput(
            f"Whether this meets the overlay is not known without the {lacking}. "
            "Give a record that has all of that with --trajectory FILE."
        )
    if result.success is None:
        raise Fault(f"The patch could not be graded: {summaries.graded(result)}")
    finish(result, as_json, summaries.graded, result.success)


app.command()(hardening.harden)
app.command()(hardening.rollback)
app.command()(rewards.frontier)
app.command()(rewards.efficiency)


app.command()(quality.validate)


app.command()(reporting.report)
app.command()(exports.export)
app.command()(serving.serve)


app.command()(querying.sql)
app.command()(compacting.compact)
app.command()(purging.purge)


@app.command()
def show(
    id: Annotated[str, typer.Argument(help="An id or the start of one; TASK@N for a verifier.")],
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Read one task, rollout, verifier, finding, overlay or case."""
    found = open_workspace(root, config).show(id)
    finish(found, as_json, hardening_summaries.verifier if "lineage" in found else wording.record)
