"""The `frontier` and `efficiency` commands."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..warehouse.errors import BadInput
from . import reward_summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace

Plot = Annotated[
    Path | None, typer.Option("-o", "--plot", metavar="FILE", help="Draw it, as .svg or .png.")
]


def frontier(
    checkpoint: Annotated[
        str | None, typer.Option(metavar="NAME", help="The one that training starts from.")
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option("--lambda", metavar="LEVEL=N", help="A value of your own, such as low=20."),
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Go back to the reward.lambda setting.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Look, and store nothing.")] = False,
    plot: Plot = None,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Set each effort's cost penalty to the slope of solve rate against cost."""
    result = open_workspace(root, config).frontier(
        checkpoint, lambdas=_lambdas(given or ()), reset=reset, dry_run=dry_run, plot=plot
    )
    finish(result, as_json, reward_summaries.calibration)


def efficiency(
    logs: Annotated[
        list[str], typer.Argument(metavar="LOG...", help="CSV, JSONL or JSON; or NAME=FILE.")
    ],
    baseline: Annotated[str, typer.Option(metavar="NAME", help="The mix to compare against.")],
    tokens_per_step: Annotated[
        list[str] | None, typer.Option(metavar="[NAME=]N", help="For logs that count steps.")
    ] = None,
    loss_column: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Given several times, each is a mix.")
    ] = None,
    tokens_column: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    step_column: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    mix_column: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    plot: Plot = None,
    root: Root = DEFAULT,
    as_json: AsJson = False,
) -> None:
    """Compare data mixes by the tokens that they need to reach a loss."""
    from ..api import Workspace

    result = Workspace.efficiency(
        *map(_log, logs),
        baseline=baseline,
        tokens_per_step=dict(map(_step_size, tokens_per_step or ())),
        loss_columns=loss_column or (),
        tokens_column=tokens_column,
        step_column=step_column,
        mix_column=mix_column,
        plot=plot,
    )
    finish(result, as_json, reward_summaries.efficiency, result.is_known)


def _lambdas(texts: Sequence[str]) -> dict[str, float]:
    found = {}
    for part in (part for text in texts for part in re.split(r"[,\s]+(?=[a-z]+=)", text)):
        effort, _, value = (side.strip() for side in part.partition("="))
        if effort in found:
            raise BadInput(f"--lambda gives {effort} twice. Keep one.")
        try:
            found[effort] = float(value)
        except ValueError:
            raise BadInput(f"--lambda takes LEVEL=N, such as low=2.5, not {part!r}.") from None
    return found


def _log(text: str) -> str | tuple[str, str]:
    """A file's own name may hold an equals sign."""
    name, _, path = text.partition("=")
    return (
        (name, path) if name and Path(path or text).exists() and not Path(text).exists() else text
    )


def _step_size(text: str) -> tuple[str | None, float]:
    from ..datasets.log_tables import count_in

    name, _, size = text.rpartition("=")
    try:
        return name or None, count_in(size, ".")
    except ValueError:
        raise BadInput(f"--tokens-per-step takes N or NAME=N, not {text!r}.") from None
