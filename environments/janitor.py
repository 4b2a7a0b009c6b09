"""A program that outlives taskmill for a moment, to remove what a kill would leave behind.

Each line of its input is `+` or `-` and a charge in JSON. When the input ends, as it does however
taskmill ends, the charges that are left are dealt with.
"""

import glob
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

END = "end"
_POLITE_SECONDS = 2
_LATE_SECONDS = 10  # for a container that the engine was still making


def main() -> None:
    charges = set[str]()
    for line in sys.stdin:
        if line.strip() == END:
            break
        (charges.add if line[0] == "+" else charges.discard)(line[1:])
    left = [json.loads(charge) for charge in charges if charge.endswith("\n")]
    for pid in (charge["process"] for charge in left if "process" in charge):
        end_process(pid)
    for prefix in (charge["folders"] for charge in left if "folders" in charge):
        _until(partial(_remove_folders, prefix), _POLITE_SECONDS)
    if containers := [charge for charge in left if "container" in charge]:
        _until(partial(_remove_containers, containers), _LATE_SECONDS)


def end_process(pid: int, reap: Callable[[], object] = int) -> None:
    """With the group that it leads, if any. It is asked first, so that git removes its locks."""

    def has_gone() -> bool:
        reap()
        return not _signal(pid, 0)

    if _signal(pid, signal.SIGTERM) and not _until(has_gone, _POLITE_SECONDS):
        _signal(pid, signal.SIGKILL)


def _signal(pid: int, number: int) -> bool:
    for send in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            send(pid, number)
            return True
    return False


def _remove_folders(prefix: str) -> bool:
    """A sandbox that is about to end may still be writing in one."""
    pattern = f"{glob.escape(prefix)}*"
    for folder in glob.glob(pattern):
        shutil.rmtree(folder, ignore_errors=True)
    return not glob.glob(pattern)


def _remove_containers(charges: list[dict[str, str]]) -> bool:
    """Those that are removed leave the list."""
    import docker
    from docker.errors import DockerException

    for charge in list(charges):
        os.environ.update({k: v for k, v in charge.items() if k.startswith("DOCKER_")})
        with suppress(DockerException, OSError), closing(docker.from_env()) as client:
            client.api.remove_container(charge["container"], force=True, v=True)
            charges.remove(charge)
    return not charges


def _until(is_done: Callable[[], bool], seconds: float) -> bool:
    deadline, pause = time.monotonic() + seconds, 0.01
    while not is_done():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(2 * pause, 0.5)
    return True


if __name__ == "__main__":
    main()
