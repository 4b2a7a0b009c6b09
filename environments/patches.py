"""Reads a patch before git does, for the cases in which git would guess or give up."""

import os
import re
from dataclasses import dataclass

from ..warehouse.limits import MAX_PATCH_BYTES, MAX_PATCH_FILES, MAX_PATCH_LINES, in_units
from .trees import Tree

_HUNK = re.compile(rb"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@")
_NAMED_BINARY = re.compile(rb"Binary files (?:\"?a/)?(.*?)\"? and (?:\"?b/)?(.*?)\"? differ\r?$")
_BINARY_SIZE = re.compile(rb"\nGIT binary patch\nliteral (\d{1,20})")
_LONGEST_HEADER = 16 << 10
_ABSOLUTE = re.compile(rb"(?:---|\+\+\+) \"?(/(?!dev/null\b)[^\t\"]*)")
_SIGNS, _FILE_MODES = {b"+": b"-", b"-": b"+"}, {b"new": b"deleted", b"deleted": b"new"}
_ESCAPES = {
    bytes([k]): bytes([v]) for k, v in zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True)
}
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
        raise PatchError(f"it is larger than {in_units(MAX_PATCH_BYTES)}")
    if patch.count(b"\n") > MAX_PATCH_LINES:
        raise PatchError(f"it has more than {MAX_PATCH_LINES:,} lines")
    if sum(int(found[1]) for found in _BINARY_SIZE.finditer(patch)) > MAX_PATCH_BYTES:
        raise PatchError(f"it adds more than {in_units(MAX_PATCH_BYTES)}")
    # Its last newline belongs to the patch, not to a file, and is easily lost on the way.
    lines = patch.removesuffix(b"\n").split(b"\n")
    kept, named = list[bytes](), set[bytes]()
    left_out, has_context, header, number = [], False, None, 0
    while number < len(lines):
        line, end = lines[number], number + 1
        if line.startswith(b"+++ "):
            named.add(line.partition(b"\t")[0])
            check_count(len(named) - 1)  # one may be /dev/null. git's own count comes later
        if line.startswith(b"diff --git "):
            header, lines[number] = len(kept), _unambiguous(line)
        elif hunk := _HUNK.match(line):
            end, header = _end_of_hunk(lines, number, *(int(n or 1) for n in hunk.groups())), None
            has_context |= any(inner[:1] in (b" ", b"") for inner in lines[number:end])
        elif (absolute := _ABSOLUTE.match(line)) and _precedes_hunk(lines, number):
            raise PatchError(f"the path {os.fsdecode(absolute[1])} leaves the tree")
        elif len(line) < _LONGEST_HEADER and (binary := _NAMED_BINARY.match(line)):
            left_out.append(_unquoted(binary[1 if binary[2] == b"/dev/null" else 2]))
            del kept[len(kept) if header is None else header :]
            header, number = None, end
            continue
        kept += lines[number:end]
        number = end
    text = b"\n".join([*kept, b""])
    return Patch(text if text.strip() else b"", tuple(left_out), has_context)


def check_count(files: int) -> None:
    if files > MAX_PATCH_FILES:
        raise PatchError(f"it names more than {MAX_PATCH_FILES:,} files")


def reversed_patch(patch: bytes) -> bytes:
    """The patch that undoes this one, made without the files."""
    lines, found, number = patch.removesuffix(b"\n").split(b"\n"), [], 0
    while number < len(lines):
        line, end = lines[number], number + 1
        if hunk := _HUNK.match(line):
            end = _end_of_hunk(lines, number, *(int(n or 1) for n in hunk.groups()))
            end += lines[end : end + 1] != [] and lines[end].startswith(b"\\")
            found.append(re.sub(rb"^@@ -(\S+) \+(\S+)", rb"@@ -\2 +\1", line))
            body = b"".join(
                _SIGNS.get(x[:1], x[:1]) + x[1:] + b"\n" for x in lines[number + 1 : end]
            )
            # What is taken out goes before what is put in, as git writes it.
            pair = rb"(?m)((?:^\+.*\n(?:\\.*\n)?)+)((?:^-.*\n(?:\\.*\n)?)+)"
            found.append(re.sub(pair, rb"\2\1", body)[:-1])
        elif line.startswith(b"--- ") and _precedes_hunk(lines, number):
            old, new, end = line[4:], lines[end][4:], end + 1
            found += [
                b"--- " + re.sub(rb'^("?)b/', rb"\1a/", new),
                b"+++ " + re.sub(rb'^("?)a/', rb"\1b/", old),
            ]
        elif line.startswith((b"rename ", b"copy ", b"GIT binary", b"old mode")):
            raise PatchError("it renames or copies a file, or changes a mode or a binary one")
        elif not line.startswith(b"index "):
            word, _, rest = line.partition(b" file mode ")
            found.append(
                _FILE_MODES[word] + b" file mode " + rest if rest and word in _FILE_MODES else line
            )
        number = end
    return b"".join(line + b"\n" for line in found)


def patch_size(patch: bytes) -> tuple[set[str], int]:
    """The files that a patch edits, and how many lines it adds and removes. It need not apply."""
    paths, size, old, new = set(), 0, 0, 0
    for line in patch.split(b"\n"):
        if (old > 0 or new > 0) and not line.startswith(b"diff --git "):
            sign = line[:1]
            old -= sign not in (b"+", b"\\")
            new -= sign not in (b"-", b"\\")
            size += sign in _SIGNS
        elif hunk := _HUNK.match(line):
            old, new = (int(n or 1) for n in hunk.groups())
        else:
            old = new = 0
            if named := re.match(rb'(?:---|\+\+\+) "?[ab]/((?:[^\t"\r\\]|\\.)++)', line):
                paths.add(_unquoted(named[1]))
    return paths, size


def without_file(patch: bytes, name: str) -> bytes:
    """Without what it does to this file at the top of the tree, other than renaming it."""
    path = re.escape(name.encode())
    if name.encode() not in patch or len(patch) > MAX_PATCH_BYTES:  # it may have been cut
        return patch
    start = rb"diff --git " if b"diff --git " in patch else rb"--- .*\n\+\+\+ "
    header = rb"diff --git a/%s b/%s\s|--- (a/%s|/dev/null)\s.*?\+\+\+ (b/%s|/dev/null)\s"
    sections = re.split(rb"(?m)^(?=%s)" % start, patch)
    is_its = re.compile(header % ((path,) * 4), re.S).match
    return b"".join(
        part for part in sections if not is_its(b"\n".join(part.split(b"\n")[:2]) + b"\n")
    )


def hint(tree: Tree, patch: bytes) -> str:
    """A sentence on the likely cause, for a patch that does not apply to this tree."""
    if re.search(rb"(?m)^\x1b\[\d*m(diff|---)", patch):
        return " It holds colour codes: make it with --no-color."
    named = {found[1] for found in re.finditer(rb"(?m)^--- ([^\t\r\n]+)", patch)}
    has_cr = b"\r" in patch
    for path, file in tree.items():
        name = os.fsencode(path)
        if name in named:
            return " Its paths lack the a/ and b/ that git diff writes."
        if not has_cr and b"a/" + name in named and b"\r\n" in file.data:
            return f" {path} has CRLF line ends, and the patch none."
    return ""


def without_added_crs(patch: bytes) -> bytes:
    """git ends its own lines with LF even in a CRLF file, so CRLF there was added to every line."""
    own = re.search(rb"(?m)^(?:diff --git |--- .*\n\+\+\+ ).*", patch)
    return patch.replace(b"\r\n", b"\n") if own and own[0].endswith(b"\r") else patch


def _unambiguous(header: bytes) -> bytes:
    """git cannot read its own header for a file in a folder whose name ends with a space."""
    name = header.removeprefix(b"diff --git a/")
    name = name[: (len(name) - len(b" b/")) // 2]
    is_ambiguous = b" /" in name and header == b"diff --git a/%s b/%s" % (name, name)
    return b'diff --git "a/%s" "b/%s"' % (name, name) if is_ambiguous else header


def _unquoted(name: bytes) -> str:
    def plain(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1], 8)]) if escape[1].isdigit() else _ESCAPES[escape[1]]

    return os.fsdecode(re.sub(rb'\\([0-3][0-7]{2}|[abtnvfr"\\])', plain, name))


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
    for line in (lines[at] for at in range(end, len(lines))):
        if line.startswith(_AFTER_A_HUNK) or line == b"-- " or line[:1] not in (b"+", b"-", b" "):
            break
        if line[:1] != b" ":
            raise PatchError(f"the hunk at line {start + 1} has more lines than its header counts")
    return end
