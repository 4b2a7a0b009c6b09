"""The constraint kinds that a workspace knows, and which of them are held out of training."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..verifiers.constraints.definition import FAMILIES, Kind
from ..verifiers.constraints.registry import load_kinds
from ..warehouse.errors import BadInput, unknown_choice
from ..warehouse.records import HeldOutKind
from .context import Context
from .settings import Settings


@dataclass(frozen=True)
class KindInfo:
    kind: str
    family: str
    patch_only: bool  # a patch is enough to check it
    needs: list[str]  # of a task
    held_out: bool
    version: int
    parameters: list[str]
    wordings: list[str]


def kinds_of(settings: Settings) -> Mapping[str, Kind]:
    return load_kinds(tuple(settings.overlays.plugins))


def checkers(settings: Settings) -> list[str]:
    """For queries: each kind with the version of its check."""
    return [f"{name}@{kind.version}" for name, kind in kinds_of(settings).items()]


def require_known(context: Context, names: Iterable[str]) -> None:
    kinds = kinds_of(context.settings)
    if wrong := [name for name in names if name not in kinds]:
        known = unknown_choice("constraint kind", wrong[0], kinds).partition(" Valid values")[0]
        if wrong[0] in FAMILIES:
            known = f"{wrong[0]!r} is a family of kinds, which `overlays.families` weighs."
        raise BadInput(f"{known} `taskmill overlay --list` prints the kinds.")


def hold_out_kinds(context: Context) -> set[str]:
    """Stores those that the settings name, and returns all that ever were."""
    stored = set(context.store.values(HeldOutKind, "kind"))
    new = sorted(set(context.settings.overlays.held_out) - stored)
    require_known(context, new)
    context.store.append(HeldOutKind(kind=name) for name in new)
    return stored.union(new)


def list_kinds(context: Context) -> list[KindInfo]:
    """The workspace need not exist."""
    exists = context.layout.exists()
    stored = set(context.store.values(HeldOutKind, "kind") if exists else ())
    held = stored.union(context.settings.overlays.held_out)
    require_known(context, sorted(held - stored))
    return [
        KindInfo(
            name,
            kind.family,
            kind.reads_patch_only,
            sorted(kind.needs),
            name in held,
            kind.version,
            list(kind.parameters),
            [kind.outline(wording) for wording in kind.wordings],
        )
        for name, kind in kinds_of(context.settings).items()
    ]
