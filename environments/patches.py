"""Reads a patch before git does, for the cases in which git would guess or give up."""

import os
import re
from dataclasses import dataclass

from .trees import Tree

MAX_PATCH_BYTES = 64 << 20

_HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_NAMED_BINARY = re.compile(rb"Binary files (?:\"?a/)?(.*?)\"? and (?:\"?b/)?(.*?)\"? differ\r?$")
_ABSOLUTE = re.compile(rb"(?:---|\+\+\+) \"?(/(?!dev/null\b)[^\t\"]*)")
_AFTER_A_HUNK = (b"--- ", b"diff ", b"\\")


class PatchError(Exception):
    """The patch cannot be applied exactly. The message says why."""


@dataclass(frozen=True)
class Patch:
    text: bytes
    # Binary files that the patch names without giving their contents, as `git diff` does.
    left_out: tuple[str, ...]
    has_context: bool


def prepare(patch: bytes) -> Patch:
    if len(patch) > MAX_PATCH_BYTES:
        raise PatchError(f"it is larger than {MAX_PATCH_BYTES >> 20} MB")
    # Its last newline belongs to the patch, not to a file, and is easily lost on the way.
    lines = patch.removesuffix(b"\n").split(b"\n")
    kept: list[bytes] = []
    left_out, has_context, header, number = [], False, None, 0
    while number < len(lines):
        line, end = lines[number], number + 1
        if line.startswith(b"diff --git "):
            header = len(kept)
        elif hunk := _HUNK.match(line):
            end, header = _end_of_hunk(lines, number, *(int(n or 1) for n in hunk.groups())), None
            has_context |= any(inner[:1] in (b" ", b"") for inner in lines[number:end])
        elif (absolute := _ABSOLUTE.match(line)) and _precedes_hunk(lines, number):
            raise PatchError(f"the path {os.fsdecode(absolute[1])} leaves the tree")
        elif binary := _NAMED_BINARY.match(line):
            left_out.append(_unquoted(binary[1 if binary[2] == b"/dev/null" else 2]))
            kept, header, number = kept[:header], None, end
            continue
        kept += lines[number:end]
        number = end
    text = b"".join(line + b"\n" for line in kept)
    return Patch(text if text.strip() else b"", tuple(left_out), has_context)


def hint(tree: Tree, patch: bytes) -> str:
    """A sentence on the likely cause, for a patch that does not apply to this tree."""
    if re.search(rb"(?m)^\x1b\[\d*m(diff|---)", patch):
        return " It holds colour codes: make it with --no-color."
    for path, file in tree.items():
        name = os.fsencode(path)
        if b"\n--- " + name in b"\n" + patch:
            return " Its paths lack the a/ and b/ that git diff writes."
        if b"\r\n" in file.data and b"\r" not in patch and b"/" + name in patch:
            return f" {path} has CRLF line ends, and the patch none."
    return ""


def _unquoted(name: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda m: bytes([int(m[1], 8)]), name))


def _precedes_hunk(lines: list[bytes], number: int) -> bool:
    return any(_HUNK.match(line) for line in lines[number + 1 : number + 3])


def _end_of_hunk(lines: list[bytes], start: int, old: int, new: int) -> int:
    """git passes over lines that a hunk's header does not count, and would apply half an edit."""
    end = start + 1
    while end < len(lines) and (old > 0 or new > 0):
        sign = lines[end][:1]
        old -= sign not in (b"+", b"\\")
        new -= sign not in (b"-", b"\\")
        end += 1
    for line in lines[end:]:
        if line.startswith(_AFTER_A_HUNK) or line == b"-- " or line[:1] not in (b"+", b"-", b" "):
            break
        if line[:1] != b" ":
            raise PatchError(f"the hunk at line {start + 1} has more lines than its header counts")
    return end
