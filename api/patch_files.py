"""Reads a patch from a file that a person saved."""

import codecs
from pathlib import Path

from ..environments.patches import without_added_crs
from ..warehouse.inputs import opened, require_size
from ..warehouse.limits import MAX_PATCH_BYTES, MAX_ROW_BYTES


def read_patch(path: Path) -> bytes:
    """To be stored, so it is whole. Like a row's, it may be too large to pass."""
    data = _read(path, MAX_ROW_BYTES)
    require_size(path, len(data), MAX_ROW_BYTES, "Give an empty patch, which fails too.")
    return data


def read_patch_to_grade(path: Path) -> bytes:
    """Of one beyond the limit, just enough to fail. To refuse it would spare its maker the 0."""
    return _read(path, MAX_PATCH_BYTES)


def _read(path: Path, most: int) -> bytes:
    with opened(path, "the patch ") as file:
        data = file.read(most + 1)
    return data if len(data) > most else _as_made(data)


def _as_made(data: bytes) -> bytes:
    """Undo what saving did to the file as a whole. The bytes of its hunks are left alone."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>`
        data = data.decode("utf-16", "replace").encode()
    return without_added_crs(data.removeprefix(codecs.BOM_UTF8))
