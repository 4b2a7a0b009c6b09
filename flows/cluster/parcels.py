"""Turns a batch into bytes that name nothing on the driver's disk, and back again on a node.

Any batch will do. Its workbenches get the node's folders, and what many batches share goes apart.
"""

import copyreg
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from importlib.metadata import entry_points
from pathlib import PurePath
from typing import Any

from ...api.settings import RefreshSettings, Settings
from ...environments.baseline import Baseline
from ...environments.sandboxes.fetching import ImageStore
from ...environments.workbench import Workbench
from ...verifiers.constraints.registry import ENTRY_POINTS
from ...warehouse.ids import digest
from ...warehouse.layout import Layout

_LARGE_SET = 256
_OF_THIS_MACHINE = (Layout, PurePath, ImageStore)


class Immobile(Exception):
    """It needs what only the driver has: its files, its images or its user's code."""


@dataclass(frozen=True)
class Parcel:
    data: bytes
    shared: dict[str, bytes]  # by digest
    benches: dict[str, Workbench]  # one for each folder, by that folder's name


@dataclass
class Packer:
    """For one set of batches. It pickles what they share once."""

    # The thing is kept too, so that no other gets its id.
    _known: dict[int, tuple[object, str, bytes]] = field(default_factory=dict)
    _alike: dict[str, bytes] = field(default_factory=dict)

    def pack(self, thing: object) -> Parcel:
        """Raises Immobile, or what pickle raises."""
        shared, benches = {}, {}

        def set_apart(part: object) -> tuple[str, str | None] | None:
            is_large = type(part) is frozenset and len(part) >= _LARGE_SET
            if not is_large and type(part) not in (Workbench, Baseline):
                return None
            name, shared[name] = self._shared(part)
            if not isinstance(part, Workbench):
                return name, None
            benches[part.folder.name] = part
            return name, part.folder.name

        data = _pickled(thing, set_apart)
        if not benches:
            raise Immobile
        return Parcel(data, shared, benches)

    def _shared(self, part: Any) -> tuple[str, bytes]:
        if id(part) not in self._known:
            if isinstance(part, Workbench):
                data = _pickled(
                    {f.name: getattr(part, f.name) for f in fields(part) if f.name != "layout"}
                )
            else:
                data = _pickled(part)
            name = digest(data)
            self._known[id(part)] = part, name, self._alike.setdefault(name, data)
        return self._known[id(part)][1:]


def unpack(data: bytes, shared: Callable[[str, str | None], object]) -> Any:
    """`shared` is given a digest, and for a workbench the name of its folder."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, pid: Any) -> object:
            return shared(*pid)

    return Unpickler(io.BytesIO(data)).load()


def open_shared(data: bytes, layout: Layout | None) -> object:
    return pickle.loads(data) if layout is None else Workbench(**pickle.loads(data), layout=layout)


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, _OF_THIS_MACHINE):
            raise Immobile
        if isinstance(obj, Settings):
            return _for_nodes(obj).__reduce_ex__(pickle.DEFAULT_PROTOCOL)
        if derived := _cached_names(type(obj)):  # whole trees, often
            state = {name: value for name, value in vars(obj).copy().items() if name not in derived}
            return copyreg.__newobj__, (type(obj),), state  # pyright: ignore[reportAttributeAccessIssue]
        return NotImplemented


class _SharingPickler(_Pickler):
    set_apart: Callable[[object], object]

    def persistent_id(self, obj: Any) -> object:
        return self.set_apart(obj)


def _pickled(thing: object, set_apart: Callable[[object], object] | None = None) -> bytes:
    file = io.BytesIO()
    if set_apart:
        pickler = _SharingPickler(file)
        pickler.set_apart = set_apart
    else:
        pickler = _Pickler(file)
    pickler.dump(thing)
    return file.getvalue()


def _for_nodes(settings: Settings) -> Settings:
    """Batches take the settings for their kinds of constraint. Addresses may hold passwords."""
    if settings.overlays.plugins or _has_installed_kinds():
        raise Immobile
    return settings.model_copy(update={"refresh": RefreshSettings(), "sources": [], "source": {}})


@cache
def _has_installed_kinds() -> bool:
    return bool(entry_points(group=ENTRY_POINTS))


@cache
def _cached_names(kind: type) -> frozenset[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return frozenset(name for name, member in members if isinstance(member, cached_property))
