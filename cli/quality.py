"""The `validate` command."""

from typing import Annotated, Any

import typer

from . import quality_summaries
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace


def validate(
    recheck: Annotated[
        str | None,
        typer.Option(
            metavar="N|all", help="First run the reference and the start of this many tasks again."
        ),
    ] = None,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept", help="Go on without the quarantined rows: they no longer close the gate."
        ),
    ] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Run the quality gate, and quarantine the bad rows."""
    count: Any = int(recheck) if recheck and recheck.isdecimal() else recheck
    gate = open_workspace(root, config).validate(recheck=count, accept=accept)
    has_faults = gate.passed and gate.rechecked is not None and bool(gate.rechecked.errors)
    finish(gate, as_json, quality_summaries.gate, gate.passed, has_faults)
