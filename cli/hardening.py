"""The commands that turn the flywheel and overrule it."""

from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from . import hardening_summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace

if TYPE_CHECKING:
    from ..api.reviewing import Overruled

findings = typer.Typer(
    help="Confirm or dismiss a finding.", no_args_is_help=True, rich_markup_mode=None
)

FindingId = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or the start of it.")]
Note = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the findings view.")]


def harden(
    rounds: Annotated[
        int | None, typer.Option(metavar="N", help="The most rounds. [default: 3]")
    ] = None,
    checkpoint: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Audit and sample only this one.")
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(metavar="CHECKPOINT", help="Have it propose inputs and rank the undecided."),
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(metavar="N", help="Begin no more tasks after this time.")
    ] = None,
    max_usd: Annotated[
        float | None,
        typer.Option(metavar="USD", help="A cap for each sampled model, and the judge."),
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Find wrong verdicts, mend their verifiers and regrade."""
    result = open_workspace(root, config).harden(
        rounds=rounds, checkpoints=checkpoint or (), judge=judge, minutes=minutes, max_usd=max_usd
    )
    is_whole = not (result.unanswered or result.unisolated)
    has_faults = bool(result.errors or result.ungraded)
    finish(result, as_json, hardening_summaries.hardening, is_whole, has_faults)


def rollback(
    task: Annotated[str, typer.Argument(help="A task's id, or the start of it.")],
    to: Annotated[
        int | None, typer.Option(metavar="N", help="By default the current version's parent.")
    ] = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Go back to another version of a task's verifier."""
    _finish(open_workspace(root, config).rollback(task, to=to), as_json)


@findings.command()
def confirm(
    id: FindingId,
    note: Note = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say that a finding holds. An undecided one then counts against its rollout."""
    _finish(open_workspace(root, config).confirm_finding(id, note=note), as_json)


@findings.command()
def dismiss(
    id: FindingId,
    note: Note = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Say that a finding does not hold, and undo what it changed."""
    _finish(open_workspace(root, config).dismiss_finding(id, note=note), as_json)


def _finish(result: "Overruled", as_json: bool) -> NoReturn:
    finish(result, as_json, hardening_summaries.overruled, has_faults="error" in result.verdicts)
