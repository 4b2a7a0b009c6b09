"""Reads commits from a git repository. Nothing is ever written into it."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from .grants import current_grant
from .installers import BuildError, run_tool
from .tree_limits import BadTree, Tally
from .trees import File, Tree

_MODES: dict[bytes, Literal["executable", "link"]] = {b"100755": "executable", b"120000": "link"}


@dataclass(frozen=True)
class Commit:
    id: str
    parent: str
    message: str
    lines: dict[str, int]  # added and removed, by path


@dataclass(frozen=True)
class Repository:
    folder: Path

    def resolve(self, revision: str) -> str | None:
        """The whole id of a commit that is here."""
        wanted = ("--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
        try:
            return self._git("rev-parse", *wanted).decode().strip()
        except BuildError:
            return None

    def commits(self, head: str, limit: int) -> list[Commit]:
        """The newest first, without merges and the first."""
        shape = ("-z", "--numstat", "--no-renames", "--format=%x01%H%x02%P%x02%B%x02")
        log = self._git("log", "--min-parents=1", "--no-merges", f"-{limit}", *shape, head, "--")
        commits = []
        for entry in (entry.split(b"\x02") for entry in log.split(b"\x01")):
            if len(entry) == 4:
                rows = (row.strip(b"\n").split(b"\t", 2) for row in entry[3].split(b"\0"))
                lines = {
                    os.fsdecode(row[2]): sum(int(count) for count in row[:2] if count.isdigit())
                    for row in rows
                    if len(row) == 3
                }
                name, parent, message = (part.decode(errors="replace") for part in entry[:3])
                commits.append(Commit(name, parent, message.strip(), lines))
        return commits

    def since(self, commits: Sequence[str], earlier: Iterable[str]) -> set[str]:
        """Those commits that are in the history of none of `earlier`, if any of these is here."""
        known = [f"^{commit}" for commit in earlier if self.resolve(commit)]
        if not (known and commits):
            return set()
        listing = self._git("rev-list", "--stdin", stdin="\n".join([*commits, *known]).encode())
        return set(listing.decode().split()) & set(commits)

    def tree(self, commit: str) -> Tree:
        """As committed, whatever its attributes would convert. Submodules are left out."""
        try:
            blobs = self._blobs(commit)
        except BadTree as error:
            raise BuildError(
                f"Commit {commit[:12]} cannot be read, since {error}. Add another revision, or a "
                "folder with only what its tests need"
            ) from None
        data = self._git(
            "cat-file", "--batch", stdin=b"".join(blob + b"\n" for _, blob, _ in blobs)
        )
        tree, at = {}, 0
        for mode, _, path in blobs:
            start = data.index(b"\n", at) + 1
            size = data[at:start].split()[-1]
            if not size.isdigit() or b"" in path.split(b"/"):
                raise BuildError(f"Commit {commit[:12]} has a missing or misplaced file: {path!r}")
            at = start + int(size) + 1
            tree[os.fsdecode(path)] = File(data[start : at - 1], _MODES.get(mode, "file"))
        return dict(sorted(tree.items()))

    def _blobs(self, commit: str) -> list[tuple[bytes, bytes, bytes]]:
        """Each one's mode, id and path. A few objects can list files without end."""
        command, pipe = self._command("ls-tree", "-r", "-l", "-z", commit), subprocess.PIPE
        tally, blobs, rest = Tally(), [], b""
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, env=_variables()) as git:
            assert git.stdout and git.stderr
            while chunk := git.stdout.read(1 << 16):
                *rows, rest = (rest + chunk).split(b"\0")
                for about, _, path in (row.partition(b"\t") for row in rows):
                    mode, kind, blob, size = about.split()
                    tally.add(os.fsdecode(path), int(size) if size.isdigit() else 0)
                    blobs += [(mode, blob, path)] * (kind == b"blob")
            said = git.stderr.read().decode(errors="replace")
        if git.returncode:
            raise BuildError(f"Reading its history failed: {said}")
        return blobs

    def _command(self, *arguments: str) -> list[str | Path]:
        settings = ("-c", "log.showSignature=false", "-c", "i18n.logOutputEncoding=UTF-8")
        return ["git", "-C", self.folder, *settings, *arguments]

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        command = self._command(*arguments)
        done = subprocess.run(command, input=stdin, capture_output=True, env=_variables())
        if done.returncode:
            raise BuildError(f"Reading its history failed: {done.stderr.decode(errors='replace')}")
        return done.stdout


def user_git(*arguments: str | Path, doing: str) -> str:
    """With the user's own configuration, which holds the credentials for private hosts."""
    return run_tool(["git", *arguments], _variables(), doing, may_prompt=True)


def _variables() -> dict[str, str]:
    return {**os.environ, **current_grant().variables, "GIT_TERMINAL_PROMPT": "0"}
