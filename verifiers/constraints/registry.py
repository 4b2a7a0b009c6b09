"""Finds the kinds: the built-in ones, those of installed packages, and those that are named."""

import pkgutil
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.metadata import entry_points
from types import ModuleType

from ...warehouse.errors import BadInput
from .definition import Kind
from .kinds import commits, docs, message, scope, structure, style, tests, trajectory

ENTRY_POINTS = "taskmill.constraints"
# A plan meets its constraints in this order: code is restructured before it is documented.
_BUILT_IN = (scope, structure, style, docs, tests, trajectory, commits, message)


@cache
def load_kinds(plugins: tuple[str, ...] = ()) -> Mapping[str, Kind]:
    """A plugin is the dotted path of a kind, or of a module that holds some."""
    found = {kind.name: kind for module in _BUILT_IN for kind in _kinds_in(module)}
    loaders = [(point.value, point.load) for point in entry_points(group=ENTRY_POINTS)]
    for name, load in [
        *sorted(loaders, key=str),
        *((p, partial(pkgutil.resolve_name, p)) for p in plugins),
    ]:
        for kind in _loaded(name, load):
            if found.setdefault(kind.name, kind) is not kind:
                raise BadInput(f"{name} defines {kind.name}, which is a kind already. Rename it.")
    return found


def _loaded(name: str, load: Callable[[], object]) -> list[Kind]:
    try:
        kinds = _kinds_in(load())
    except BadInput:
        raise
    except Exception as error:  # a user's module may raise anything
        raise BadInput(
            f"The constraint plugin {name} cannot be loaded ({type(error).__name__}: {error}). "
            "Give a dotted path that Python can import: install it, or add it to PYTHONPATH."
        ) from error
    if not kinds:
        raise BadInput(f"The constraint plugin {name} holds no kind. Decorate a check with @kind.")
    return kinds


def _kinds_in(thing: object) -> list[Kind]:
    values = vars(thing).values() if isinstance(thing, ModuleType) else [thing]
    return [value for value in values if isinstance(value, Kind)]
