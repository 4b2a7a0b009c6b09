"""Opens a file that somebody else made, gzipped or not, and reads no more than a limit."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, BinaryIO

from .errors import BadInput
from .limits import GZIP_GRACE_BYTES, MAX_GZIP_RATIO, in_units

_CHUNK_BYTES = 1 << 18
_OTHER_PACKINGS = {
    b"PK\x03\x04": "a zip archive",
    b"7z\xbc\xaf\x27\x1c": "a 7z archive",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ\x00": "compressed with xz",
    b"BZh91AY&SY": "compressed with bzip2",
    b"\x1f\x8b\x08": "gzipped twice",
}
_TAR_MARKS, _TAR_MARK_AT = (b"ustar\x0000", b"ustar  \x00"), 257


class TooLarge(BadInput):
    pass


class BadPacking(BadInput):
    """What was read before this is sound."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(path, reason)
        self.path, self.reason = path, reason

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


@contextmanager
def opened(path: Path, what: str = "") -> Iterator[BinaryIO]:
    """`-` is the standard input."""
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as file:
            yield file
    except OSError as error:
        raise BadInput(f"Cannot read {what}{path}: {error.strerror or error}.") from None


def read_bytes(path: Path, what: str, most: int, remedy: str) -> bytes:
    with opened(path, what) as file:
        return b"".join(chunks_of(file, path, most, remedy))


def chunks_of(
    file: BinaryIO, path: Path, most: int, remedy: str = "", start: bytes = b""
) -> Iterator[bytes]:
    """`start` is what has been read from the file already."""
    require_size(path, size_of(file), most, remedy)
    source, size = _Counted(start + file.read(2), file), 0
    is_packed = source.start.startswith(b"\x1f\x8b")
    for chunk in _unpacked(source, path) if is_packed else iter(source.read, b""):
        if not size and (packing := _packing(chunk)):
            raise BadPacking(path, f"It is {packing}. Unpack it first.")
        size += len(chunk)
        if size > max(GZIP_GRACE_BYTES, MAX_GZIP_RATIO * source.count):
            raise TooLarge(
                f"{path} unpacks to over {MAX_GZIP_RATIO} times its size, which is the limit for "
                "gzip. If you trust the file, unpack it first."
            )
        require_size(path, size, most, remedy)
        yield chunk


def size_of(file: BinaryIO) -> int:
    """0 where it is not known, as for a pipe."""
    try:
        return os.fstat(file.fileno()).st_size
    except io.UnsupportedOperation:
        return 0


def require_size(path: Path, size: int, most: int, remedy: str) -> None:
    if size > most:
        name = "The standard input" if str(path) == "-" else path
        raise TooLarge(f"{name} holds over {in_units(most)}, which is the limit. {remedy}")


class _Counted:
    """A pipe can neither go back nor say how far it has come."""

    def __init__(self, start: bytes, file: BinaryIO) -> None:
        self.start, self._file, self.count = start, file, 0

    def read(self, size: int = _CHUNK_BYTES) -> bytes:
        data, self.start = self.start[:size], self.start[size:]
        data += self._file.read(size - len(data))
        self.count += len(data)
        return data


def _unpacked(source: Any, path: Path) -> Iterator[bytes]:
    chunk, damage = b"", None
    try:
        with gzip.GzipFile(fileobj=source, mode="rb") as packed:
            # One `read` of a whole chunk would lose what came just before the damage.
            while piece := packed.read1(_CHUNK_BYTES):
                if len(chunk := chunk + piece) >= _CHUNK_BYTES:
                    yield chunk
                    chunk = b""
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        damage = BadPacking(
            path, f"The gzip data is damaged or cut short ({error}). Copy it again."
        )
    if chunk:
        yield chunk
    if damage:
        raise damage


def _packing(start: bytes) -> str | None:
    if start.startswith(_TAR_MARKS, _TAR_MARK_AT):
        return "a tar archive"
    return next((name for mark, name in _OTHER_PACKINGS.items() if start.startswith(mark)), None)
