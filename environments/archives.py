"""Reads tar and zip archives into memory, so that no member's name decides where anything goes.

All headers are checked before any contents are read, so a bomb is refused without being unpacked.
"""

import os
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from ..warehouse.errors import Fault
from ..warehouse.limits import MAX_TREE_BYTES, MAX_TREE_FILES, MB
from .tree_limits import BadTree, Tally
from .trees import File

# Long names and attributes, which tarfile reads into memory whatever their size.
_EXTENSIONS = (b"x", b"g", b"X", tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK)
_HEADER_BYTES = 4 * tarfile.BLOCKSIZE  # of a member, with a long name and padding


class Damaged(Fault):
    pass


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if self.size < 0 or (self.type in _EXTENSIONS and self.size > MB):
            raise Damaged(f"it has a header of {self.size:,} bytes")
        return super()._proc_member(archive)  # pyright: ignore[reportAttributeAccessIssue]


def read_tar(file: IO[bytes], most: int = MAX_TREE_BYTES) -> dict[str, File]:
    """Compressed or not. Devices and pipes are left out. Raises BadTree or Damaged."""
    tally, sizes, tree = Tally(most), dict[str, int](), dict[str, File]()
    with _blaming_damage(), tarfile.open(fileobj=file, tarinfo=_Member) as archive:
        for member in archive:
            if member.size < 0 or archive.offset < member.offset_data:
                raise Damaged(f"{member.name[:80]} has no size")
            sizes[member.name] = sizes[member.linkname] if member.islnk() else member.size
            tally.add(member.name, sizes[member.name])
            if archive.offset > most + MAX_TREE_FILES * _HEADER_BYTES:
                raise Damaged("it is nearly all headers")
            member.pax_headers = {}
        # Python takes an archive that stops between two files for a whole one.
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise Damaged("it is cut short")
        for member in archive:
            if member.issym():
                tree[member.name] = File(os.fsencode(member.linkname), "link")
            elif member.islnk() and member.linkname in tree:
                tree[member.name] = tree[member.linkname]
            elif member.isfile() and (inner := archive.extractfile(member)):
                mode = "executable" if member.mode & 0o100 else "file"
                tree[member.name] = File(inner.read(), mode)
    return tree


def read_zip(file: IO[bytes]) -> dict[str, File]:
    """Raises BadTree or Damaged."""
    tally, tree = Tally(), {}
    with _blaming_damage(), zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            tally.add(member.filename, member.file_size)
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                # zipfile would unpack any other without a bound.
                raise BadTree(f"{member.filename[:80]} is not compressed by deflate")
        for member in archive.infolist():
            if not member.filename.endswith("/"):
                with archive.open(member) as inner:  # its header may understate its size
                    tree[member.filename] = File(inner.read(member.file_size + 1))
    return tree


@contextmanager
def _blaming_damage() -> Iterator[None]:
    try:
        yield
    except Fault:
        raise
    except Exception as error:  # the two libraries and their codecs raise a dozen kinds
        raise Damaged(" ".join(str(error).split()) or type(error).__name__) from error
