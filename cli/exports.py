"""The `export` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..datasets.exports import FORMATS, SNAPSHOT
from . import summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace
from .wording import some

if TYPE_CHECKING:
    from ..api.export_warehouse import Snapshot
    from ..api.exporting import Export
    from ..datasets.exports.mixes import Reached


def export(
    format: Annotated[
        str | None, typer.Argument(metavar="FORMAT", help=f"{', '.join([*FORMATS, SNAPSHOT])}.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="A new or empty folder.")
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(metavar="SQL", help="A condition on tasks or rollouts, or a query for ids."),
    ] = None,
    effort: Annotated[
        list[str] | None, typer.Option(metavar="LEVEL", help="Only these effort levels.")
    ] = None,
    checkpoint: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only these checkpoints' rollouts.")
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The checkpoint whose budgets, prices and tools apply."),
    ] = None,
    mix: Annotated[
        str | None, typer.Option(metavar="NAME", help="Draw the rows by a mix in the settings.")
    ] = None,
    keep_failed_groups: Annotated[
        bool, typer.Option("--keep-failed-groups", help="Also groups with no success.")
    ] = False,
    include_search: Annotated[
        bool, typer.Option("--include-search", help="Also the built-in policy's rollouts.")
    ] = False,
    max_staleness: Annotated[
        int | None,
        typer.Option(metavar="STEPS", help="Only rollouts this close to their run's newest step."),
    ] = None,
    image_prefix: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What the names of images begin with.")
    ] = None,
    manifest: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Make an earlier export again.")
    ] = None,
    include_answers: Annotated[
        bool, typer.Option("--include-answers", help="warehouse: also references and hidden tests.")
    ] = False,
    without_attempts: Annotated[
        bool, typer.Option("--without-attempts", help="warehouse: no patches or transcripts.")
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Write tasks and rollouts in a trainer's format, or a snapshot for analysts."""
    from ..api.export_warehouse import Snapshot

    result = open_workspace(root, config).export(
        format,
        output,
        manifest=manifest,
        where=where,
        efforts=effort,
        checkpoints=checkpoint,
        base=base,
        mix=mix,
        keep_failed_groups=keep_failed_groups,
        include_search=include_search,
        max_staleness=max_staleness,
        image_prefix=image_prefix,
        include_answers=include_answers,
        without_attempts=without_attempts,
    )
    if isinstance(result, Snapshot):
        finish(result, as_json, _snapshot)
    finish(result, as_json, describe, good=result.identical is not False)


def _snapshot(result: "Snapshot") -> str:
    sizes = f"{result.rows['tasks']} tasks and {result.rows['rollouts']} rollouts"
    if result.has_answers:
        secrets = "It holds references and hidden tests."
    elif result.has_attempts:
        secrets = (
            "References and hidden tests are left out. A passing rollout is a solution too, and "
            "--without-attempts leaves out its patch and transcript."
        )
    else:
        secrets = "References, hidden tests, patches and transcripts are left out."
    return f"{summaries.near(result.folder)}: {len(result.rows)} views, with {sizes}.\n{secrets}"


def describe(result: "Export") -> str:
    lines = [summaries.export(result)]
    for what, found in (("Left out", result.left_out), ("Marked", result.marked)):
        lines += [
            f"{what} {count} of {table}: {reason}."
            for table, reasons in found.items()
            for reason, count in reasons.items()
        ]
    for reached in result.mix:
        lines += _shares(reached)
    if result.identical:
        lines.append("Every file has the hash that the manifest gives.")
    elif result.identical is False:
        lines.append("This differs from the manifest's export, since these did not come back:")
        for why in sorted(set(result.withdrawn.values())):
            lines.append(f"  {why}: {some([n for n, w in result.withdrawn.items() if w == why])}")
    return "\n".join(lines)


def _shares(found: "Reached") -> list[str]:
    names = [
        f"phase {share.name}"
        if share.by == "phase"
        else f"{'  ' * bool(share.phase)}{share.by} {share.name}"
        for share in found.shares
    ]
    width = max(map(len, names), default=0)
    return [
        "",
        f"{found.table}: {found.distinct_rows} distinct rows, "
        + (f"each up to {found.most_repeats} times" if found.most_repeats > 1 else "each once"),
        *[f"  {'':{width}}  wanted  reached     rows"] * bool(names),
        *(
            f"  {name:{width}}  {share.wanted:6.1%}  {share.reached:7.1%}  {share.rows:7}"
            for name, share in zip(names, found.shares, strict=True)
        ),
    ]
