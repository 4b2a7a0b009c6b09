"""Bubblewrap: no network, and no sight of the host beyond its system folders."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from ..interpreters import base_python
from .base import (
    COMMAND_INSIDE,
    GUEST,
    GUEST_INSIDE,
    HOSTNAME,
    NOBODY,
    RUNTIME_INSIDE,
    SCRATCH_INSIDE,
    SHARED_MEMORY_BYTES,
    Channel,
    Plan,
    spawn,
)
from .masking import paths_to_mask

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SYSTEM_FILES = ("/etc/ld.so.cache", "/etc/alternatives")
_OWN_FILES = Path(__file__).with_name("etc")


class BwrapSandbox:
    name = "bwrap"
    isolated = True

    def problem(self) -> str | None:
        if shutil.which("bwrap") is None:
            return "The bwrap command is not on PATH. Install the bubblewrap package."
        if _is_root() and shutil.which("setpriv") is None:
            return "Root needs setpriv to run code as another user. Install util-linux."
        if said := _failure({}, ["true"]):
            return (
                f"{said}. It needs unprivileged user namespaces: see the sysctls "
                "user.max_user_namespaces and kernel.apparmor_restrict_unprivileged_userns."
            )
        return None

    def trial(self) -> str | None:
        python = Path(base_python())
        binds = {str(part): part for part in _interpreter(python)} | {GUEST_INSIDE: GUEST}
        reading = f"open('{GUEST_INSIDE}/launch.py')"
        if said := _failure(binds, [str(python), "-I", "-c", reading]):
            return f"{said}. Python and taskmill must be readable by all users."
        return None

    @contextmanager
    def start(self, plan: Plan) -> Iterator[Channel]:
        interpreter = _interpreter((plan.runtime / "bin/python").resolve())
        binds = {str(part): part for part in interpreter}
        binds |= {RUNTIME_INSIDE: plan.runtime.resolve(), GUEST_INSIDE: GUEST}
        binds |= {f"/etc/{file.name}": file for file in _OWN_FILES.iterdir()}
        shown = [Path(p) for p in _SYSTEM if os.path.isdir(p) and not os.path.islink(p)]
        masks = paths_to_mask(plan, [*shown, *interpreter])
        command = _command(binds, masks, plan.scratch_bytes, COMMAND_INSIDE)
        variables = plan.variables(RUNTIME_INSIDE, SCRATCH_INSIDE)
        with spawn(command, variables, SCRATCH_INSIDE) as channel:
            # Older kernels count all of the user's processes against the limit.
            release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
            channel.caps_processes = release >= (5, 14)
            yield channel


def _failure(binds: Mapping[str, Path], program: Sequence[str]) -> str | None:
    command, variables = _command(binds, [], 1 << 20, program), {"PATH": "/usr/bin:/bin"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    return (done.stderr.strip() or "It failed").splitlines()[-1] if done.returncode else None


def _command(
    binds: Mapping[str, Path], masks: Sequence[Path], scratch_bytes: int, program: Sequence[str]
) -> list[str]:
    """`binds` gives the host's path for each path inside."""
    bwrap, prefix = shutil.which("bwrap") or "bwrap", []
    if _is_root():
        prefix, binds, bwrap = _as_nobody(bwrap, binds)
    command = [*prefix, bwrap, "--unshare-all", "--unshare-user", "--die-with-parent", "--as-pid-1"]
    command += ["--new-session", "--cap-drop", "ALL", "--hostname", HOSTNAME]
    command += ["--uid", str(NOBODY), "--gid", str(NOBODY), "--proc", "/proc", "--dev", "/dev"]
    # In a namespace of its own, code could mount storage that no limit sees.
    command += ["--disable-userns"] if _offers("--disable-userns") else []
    for path, size in (("/dev/shm", SHARED_MEMORY_BYTES), ("/tmp", scratch_bytes)):
        command += [*(["--size", str(size)] if _offers("--size") else []), "--tmpfs", path]
    command += _system()
    for inside, outside in binds.items():
        command += ["--ro-bind", str(outside), inside]
    for mask in map(str, masks):
        is_folder = os.path.isdir(mask)
        command += (
            ["--tmpfs", mask, "--remount-ro", mask]
            if is_folder
            else ["--ro-bind", os.devnull, mask]
        )
    return [*command, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/", *program]


def _system() -> list[str]:
    options = ["--dir", "/etc"]  # made on the way to a file, it would be for its owner only
    for path in (*_SYSTEM, *_SYSTEM_FILES):
        if path in _SYSTEM and os.path.islink(path):
            options += ["--symlink", os.readlink(path), path]
        else:
            options += ["--ro-bind-try", path, path]
    return options


def _as_nobody(bwrap: str, binds: Mapping[str, Path]) -> tuple[list[str], dict[str, Path], str]:
    """Root is exempt from the limit on processes, and owns the system's files even in a namespace.

    So an outer bwrap puts what the sandbox needs where `nobody` can reach it, and gives up root.
    It cannot take all of `/`: a mount that goes meanwhile, such as a container's, would fail it.
    """
    staged = {inside: Path(f"/tmp/{number}") for number, inside in enumerate(binds)}
    command = [bwrap, "--die-with-parent", *_system(), "--bind", "/proc", "/proc", "--dev", "/dev"]
    command += ["--tmpfs", "/tmp", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
    for inside, outside in binds.items():
        command += ["--ro-bind", str(outside), str(staged[inside])]

    def reachable(name: str) -> str:
        """A program may lie in root's home, with its libraries beside it."""
        program = Path(shutil.which(name) or name).resolve()
        if any(map(program.is_relative_to, _SYSTEM)):
            return str(program)
        prefix = program.parent.parent
        command.extend(["--ro-bind", str(prefix), f"/tmp/{name}"])
        return f"/tmp/{name}/{program.relative_to(prefix)}"

    setpriv, inner = reachable("setpriv"), reachable("bwrap")
    command += [setpriv, f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return command, staged, inner


@cache
def _is_root() -> bool:
    """The machine's own root, and not one that is mapped to an ordinary user."""
    return os.geteuid() == 0 and Path("/proc/self/uid_map").read_text().split()[:2] == ["0", "0"]


@cache
def _offers(option: str) -> bool:
    usage = subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout
    return option in usage.split()


def _interpreter(python: Path) -> list[Path]:
    """The Python that the runtime links to. It may lie in the user's home, so only its parts."""
    prefix = python.parent.parent
    parts = [python, prefix / "lib", prefix / "lib64", prefix / "include"]
    return [part for part in parts if part.exists() and not part.is_relative_to("/usr")]
