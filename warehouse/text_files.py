"""Reads a text file that a person saved."""

import codecs
from pathlib import Path

from .errors import BadInput
from .inputs import read_bytes
from .limits import MAX_TEXT_BYTES


def read_text(
    path: Path,
    what: str = "",
    most: int = MAX_TEXT_BYTES,
    remedy: str = "Check that it is the right file, or shorten it.",
) -> str:
    """UTF-8 or UTF-16, with any line ends. `-` is the standard input."""
    data = read_bytes(path, what, most, remedy)
    try:
        is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path} is not plain text. Save the file as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")
