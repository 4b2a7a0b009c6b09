"""Reads a patch from a file that a person saved."""

import codecs
import re
import sys
from pathlib import Path

from ..warehouse.errors import BadInput


def read_patch(path: Path) -> bytes:
    """Undo what saving did to the file as a whole. The bytes of its hunks are left alone."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise BadInput(f"Cannot read the patch {path}: {error.strerror}.") from None
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's `>`
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    # git ends its own lines with LF even in a CRLF file, so CRLF there was added to every line.
    if re.search(rb"(?m)^\+\+\+ .*\r$", data):
        data = data.replace(b"\r\n", b"\n")
    return data
