"""Checks what an export is asked for, before any work is done."""

import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from ..datasets.exports import FORMATS, SNAPSHOT, Format
from ..datasets.exports.manifest import Options
from ..warehouse.errors import BadInput, unknown_choice
from .checkpoints import EFFORTS, find_checkpoint
from .context import Context

_FOR_ROLLOUTS = ("checkpoints", "keep_failed_groups", "include_search", "max_staleness")


def format_named(name: str | None) -> Format:
    names = [*FORMATS, SNAPSHOT]
    if name is None:
        raise BadInput(f"Name a format ({', '.join(names)}), or give --manifest.")
    if name not in FORMATS:
        raise BadInput(unknown_choice("export format", name, names))
    return FORMATS[name]


def options_of(given: dict[str, Any]) -> Options:
    lists = {name: _names(given.get(name)) for name in ("efforts", "checkpoints")}
    return Options(**{**given, **lists})


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return tuple(sorted({given} if isinstance(given, str) else set(given or ())))


def flags_in(options: Options) -> dict[str, str]:
    """Those that were given, by their fields."""
    plural = {"efforts": "effort", "checkpoints": "checkpoint"}
    return {
        field.name: "--" + plural.get(field.name, field.name).replace("_", "-")
        for field in fields(Options)
        if getattr(options, field.name) != field.default
    }


def check_snapshot_options(given: dict[str, Any], has_manifest: bool) -> None:
    if flags := [*flags_in(options_of(given)).values(), *["--manifest"] * has_manifest]:
        raise BadInput(f"A snapshot has all rows, as they are now. Leave out {', '.join(flags)}.")


def check_options(context: Context, format: Format, options: Options) -> None:
    for name, flag in flags_in(options).items():
        if name in _FOR_ROLLOUTS and not format.rollouts:
            raise BadInput(
                f"{flag} chooses among rollouts, and the {format.name} format holds none. "
                "To choose tasks by their rollouts, use --where."
            )
        if name == "image_prefix" and not format.images:
            raise BadInput(f"The {format.name} format names no images. Leave out {flag}.")
    if wrong := [name for name in options.efforts if name not in EFFORTS]:
        raise BadInput(unknown_choice("effort level", wrong[0], EFFORTS))
    for name in (*options.checkpoints, *filter(None, [options.base])):
        find_checkpoint(context, name)
    if (options.max_staleness or 0) not in range(2**63):
        raise BadInput("--max-staleness is a number of training steps, 0 or more.")
    prefix = options.image_prefix
    if prefix is not None and not re.fullmatch(r"[a-z0-9][a-z0-9._:/-]*", prefix):
        raise BadInput(
            f"{prefix!r} cannot begin the name of an image. "
            "Use lower-case letters, digits and . _ : / -"
        )
    mixes = context.settings.mixes
    if options.mix is not None and options.mix not in mixes:
        raise BadInput(
            unknown_choice("mix", options.mix, mixes)
            if mixes
            else f"The settings have no mixes. Add a table [mixes.{options.mix}] to taskmill.toml."
        )
