"""Keeps large values on disk until they are needed."""

import os
import pickle
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, Generic, TypeVar

import pyarrow as pa

from ..warehouse.layout import Layout

T = TypeVar("T")
_SIZES = struct.Struct("QQ")


class Shelf(Generic[T]):
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def put(self, value: T) -> int:
        """Returns its place."""
        plain = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        packed, place = pa.compress(plain, "lz4", asbytes=True), self._file.seek(0, os.SEEK_END)
        self._file.write(_SIZES.pack(len(plain), len(packed)) + packed)
        return place

    def get(self, place: int) -> tuple[T, int]:
        """The value, and about how many bytes it has."""
        self._file.seek(place)
        plain, packed = _SIZES.unpack(self._file.read(_SIZES.size))
        return pickle.loads(pa.decompress(self._file.read(packed), plain, "lz4")), plain


@contextmanager
def shelf_in(layout: Layout) -> Iterator[Shelf[Any]]:
    """Its file has no name, so a kill leaves nothing. TMPDIR may be in memory."""
    with tempfile.TemporaryFile(dir=layout.root if layout.exists() else None) as file:
        yield Shelf(file)
