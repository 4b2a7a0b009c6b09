"""The jobs of an agent's episode. What they do to the tree lasts until the next."""

from __future__ import annotations

import base64
import contextlib
import errno
import os
import shutil
import subprocess
from collections.abc import Iterator
from hashlib import sha256

from .run_junit import link_installed
from .supervisor import Emit, Event

_MAX_FILE_BYTES = 8 << 20


def run(job: Event, emit: Emit) -> None:
    try:
        os.chdir(job["root"])
        emit(_STEPS[job["step"]](job))
    except (OSError, ValueError) as error:
        emit({"problem": getattr(error, "strerror", None) or str(error)})


def _link(job: Event) -> Event:
    link_installed(job["installed"])
    return {}


def _shell(job: Event) -> Event:
    search = f"{os.environ['PATH']}:{os.getcwd()}/node_modules/.bin"
    report = os.path.join(os.environ["TMPDIR"], "junit.xml")
    variables = {**os.environ, "PATH": search, "JUNIT_XML": report, "GIT_EDITOR": "true"}
    command = [shutil.which("bash") or "sh", "-c", job["command"]]
    return {"status": subprocess.call(command, env=variables)}


def _read(job: Event) -> Event:
    if os.path.exists(job["path"]) and not os.path.isfile(job["path"]):
        raise OSError(errno.EINVAL, "Not a regular file")
    with open(job["path"], "rb") as file:
        if len(data := file.read(_MAX_FILE_BYTES + 1)) > _MAX_FILE_BYTES:
            raise OSError(errno.EFBIG, "File too large")
    return {"data": base64.b64encode(data).decode()}


def _write(job: Event) -> Event:
    os.makedirs(os.path.dirname(job["path"]) or os.curdir, exist_ok=True)
    with open(job["path"], "wb") as file:
        file.write(base64.b64decode(job["data"]))
    return {}


def _stamps(job: Event) -> Event:
    """A file's change time cannot be set back, so no edit goes unseen."""
    stamps, pending = {}, [""]
    for prefix in pending:
        for entry in os.scandir(prefix or os.curdir):
            if entry.name in job["skipped"] and prefix + entry.name not in job["kept"]:
                continue
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{prefix}{entry.name}/")
            elif entry.is_symlink() or entry.is_file():
                status = entry.stat(follow_symlinks=False)
                stamps[prefix + entry.name] = (
                    f"{status.st_ctime_ns} {status.st_size} {status.st_ino}"
                )
    return {"stamps": stamps}


def _collect(job: Event) -> Event:
    found = _files(job["paths"])
    return {"files": {path: (base64.b64encode(data).decode(), mode) for path, data, mode in found}}


def _hashes(job: Event) -> Event:
    found = _files(job["paths"])
    return {"files": {path: (sha256(data).hexdigest(), mode) for path, data, mode in found}}


def _files(paths: list[str]) -> Iterator[tuple[str, bytes, str]]:
    for path in paths:
        with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
            if os.path.islink(path):
                data, mode = os.fsencode(os.readlink(path)), "link"
            else:
                with open(path, "rb") as file:
                    data = file.read()
                mode = "executable" if os.stat(path).st_mode & 0o100 else "file"
            yield path, data, mode


_STEPS = {
    "link": _link,
    "shell": _shell,
    "read": _read,
    "write": _write,
    "stamps": _stamps,
    "collect": _collect,
    "hashes": _hashes,
}
