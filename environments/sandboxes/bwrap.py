"""Bubblewrap: no network, and no sight of the host beyond its system folders."""

import os
import shutil
import subprocess
from pathlib import Path

from .base import GUEST, Launch, guest_variables

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/alternatives", "/etc/passwd", "/etc/group")
_RUNTIME, _GUEST, _SCRATCH = Path("/opt/runtime"), Path("/opt/taskmill"), Path("/sandbox")


class BwrapSandbox:
    name = "bwrap"
    isolated = True

    def problem(self) -> str | None:
        if shutil.which("bwrap") is None:
            return "bwrap is not on PATH. Install the bubblewrap package."
        probe = subprocess.run(
            [*_isolation(), "true"], env={"PATH": "/usr/bin:/bin"}, capture_output=True, text=True
        )
        if probe.returncode:
            return f"{probe.stderr.strip()}. It needs unprivileged user namespaces to be allowed."
        return None

    def launch(self, runtime: Path, scratch: Path, import_roots: list[str]) -> Launch:
        command = [
            *_isolation(),
            *("--bind", str(scratch / "tmp"), "/tmp"),
            *(word for path in _interpreter(runtime) for word in ("--ro-bind-try", *path)),
            *("--ro-bind", str(runtime), str(_RUNTIME)),
            *("--ro-bind", str(GUEST), str(_GUEST)),
            *("--bind", str(scratch), str(_SCRATCH)),
            *("--remount-ro", "/"),
            *("--chdir", str(_SCRATCH / "repo")),
            *(str(_RUNTIME / "bin/python"), str(_GUEST / "launch.py")),
        ]
        return Launch(command, guest_variables(_RUNTIME, _SCRATCH, import_roots))


def _isolation() -> list[str]:
    command = [shutil.which("bwrap") or "bwrap", "--unshare-all", "--die-with-parent"]
    command += ["--new-session", "--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    for path in _SYSTEM:
        if os.path.islink(path):
            command += ["--symlink", os.readlink(path), path]
        else:
            command += ["--ro-bind-try", path, path]
    return command + [word for path in _SYSTEM_FILES for word in ("--ro-bind-try", path, path)]


def _interpreter(runtime: Path) -> list[tuple[str, str]]:
    """The Python that the runtime links to. It may lie in the user's home, so only its parts."""
    python = (runtime / "bin/python").resolve()
    prefix = python.parent.parent
    parts = [python, prefix / "lib", prefix / "lib64"]
    return [(str(part), str(part)) for part in parts if not part.is_relative_to("/usr")]
