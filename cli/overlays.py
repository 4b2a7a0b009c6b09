"""The `overlay` command."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from ..warehouse.errors import BadInput
from .options import DEFAULT, AsJson, Config, Root, finish, open_workspace
from .wording import counts

if TYPE_CHECKING:
    from ..api.kinds import KindInfo
    from ..api.overlaying import Overlaying

_DISCARDED = {
    "no_fit": "with no kind that could be both met and broken",
    "duplicate": "like one that is stored",
    "no_witness": "whose witness failed",
}


def overlay(
    to: Annotated[
        int | None, typer.Option(metavar="N", help="Lay overlays until there are this many.")
    ] = None,
    kind: Annotated[
        list[str] | None, typer.Option(help="Draw only this kind of constraint.")
    ] = None,
    patch_only: Annotated[
        bool, typer.Option("--patch-only", help="For a harness that returns only a patch.")
    ] = False,
    seed: Annotated[int | None, typer.Option(metavar="N", help="Of the draw.")] = None,
    list_kinds: Annotated[bool, typer.Option("--list", help="Print the kinds, and stop.")] = False,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Lay constraints over tasks, and prove that each set can be met."""
    workspace = open_workspace(root, config)
    if list_kinds:
        if kind or to is not None or seed is not None:
            raise BadInput("--list only prints the kinds. Leave out --to, --kind and --seed.")
        found = [one for one in workspace.constraint_kinds() if one.patch_only or not patch_only]
        finish(found, as_json, _kinds)
    result = workspace.overlay(to=to, kinds=kind or (), patch_only=patch_only, seed=seed)
    finish(result, as_json, _laid, result.reached, bool(result.faults))


def _kinds(kinds: Sequence["KindInfo"]) -> str:
    families = list(dict.fromkeys(one.family for one in kinds))
    lines, ordered = [], sorted(kinds, key=lambda one: families.index(one.family))
    for family, members in groupby(ordered, lambda one: one.family):
        own = list(members)
        lines.append(f"{family} (checked on the {'patch' if own[0].patch_only else 'episode'})")
        lines += [f"  {one.kind}{' (held out)' * one.held_out}: {one.wordings[0]}" for one in own]
        lines.append("")
    return "\n".join([*lines, f"{len(kinds)} kinds."])


def _laid(result: "Overlaying") -> str:
    lines = [f"Overlays: {result.before} before, {result.before + result.new} now."]
    if result.sizes:
        sizes = ", ".join(f"{count} with {size}" for size, count in result.sizes.items())
        lines.append(f"New, by number of constraints: {sizes}. Each has a witness.")
    if result.discarded:
        drafts = {_DISCARDED[why]: count for why, count in result.discarded.items()}
        lines.append(f"Draws that gave no overlay: {counts(drafts)}.")
    if result.rechecked:
        lines.append(f"Proved again: {result.rechecked}, of which {result.quarantined} failed.")
    if not result.reached:
        lines.append(
            f"That is short of {result.wanted}, because no task takes more of these kinds and "
            "sizes. Allow others, or grow the pool."
        )
    elif not result.new:
        lines.append(f"The target is {result.wanted}. For more, give a higher one with --to N.")
    return "\n".join(lines)
