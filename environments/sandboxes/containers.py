"""A container that can be written to, in which commands run as the image's user."""

import io
import os
import posixpath
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from time import monotonic, sleep, time
from typing import TYPE_CHECKING, Any

from ...warehouse.errors import Fault
from ...warehouse.limits import MAX_TREE_BYTES, in_units
from ..archives import read_tar
from ..leftovers import passing_container
from ..sources import usable
from ..stopping import Stopped, stopping
from ..tree_limits import BadTree
from ..trees import File, Tree
from .base import Limits
from .docker import remove_container
from .engine import LABEL, engine, inspected

if TYPE_CHECKING:
    from docker import APIClient

# SWE-bench's images keep their Python in a conda environment of this name.
SET_PATH = "export PATH=/opt/miniconda3/envs/testbed/bin:/opt/conda/envs/testbed/bin:$PATH; "
_AS_IF_LOST = (126, 128, 137)  # the statuses of a command that could not start, or was killed
_SECONDS_TO_LEARN = 5
# What installing a package or changing a file's owner needs, and no more.
_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"]


class ContainerLost(Fault):
    """It ended before its time: by the engine's doing, or by that of what ran in it."""


@dataclass(frozen=True)
class Container:
    api: "APIClient"
    name: str
    workdir: str
    user: str = ""  # the image's own

    def run(
        self,
        command: str,
        seconds: float,
        variables: dict[str, str] | None = None,
        user: str = "",
        log_bytes: int = 2000,
    ) -> tuple[int | None, str]:
        """The exit status, or None if it ran out of time, and the end of what it printed."""
        status, log = self._run(command, seconds, variables, user, log_bytes)
        # The engine learns of a container's end a moment after that of the commands in it.
        if status in _AS_IF_LOST and self._run("true", 60, None, "0", 1)[0] != 0:
            deadline = monotonic() + _SECONDS_TO_LEARN
            while monotonic() < deadline:
                self.require_running()
                sleep(0.1)
        return status, log

    def _run(
        self,
        command: str,
        seconds: float,
        variables: dict[str, str] | None,
        user: str,
        log_bytes: int,
    ) -> tuple[int | None, str]:
        user = user or self.user
        options = {"environment": variables, "workdir": self.workdir, "user": user, "tty": True}
        job = self.api.exec_create(self.name, ["sh", "-c", command], **options)["Id"]
        deadline = monotonic() + seconds
        attached: Any = self.api.exec_start(job, socket=True, tty=True)
        with closing(attached), closing(getattr(attached, "_sock", attached)) as link:
            log, status = _read_ahead(attached, link)[-log_bytes:], None
            link.settimeout(0.2)
            while monotonic() < deadline:
                if stopping.is_set():
                    raise Stopped
                with suppress(TimeoutError):
                    if data := link.recv(1 << 16):
                        log = (log + data)[-log_bytes:]
                        continue
                if status is not None:  # and what it printed just before its end has been read
                    break
                # A server that the command left running keeps the connection open.
                state = self.api.exec_inspect(job)
                status = None if state["Running"] else state["ExitCode"]
        return status, log.decode(errors="replace")

    def require_running(self) -> None:
        from docker.errors import NotFound

        with suppress(NotFound):
            if self.api.inspect_container(self.name)["State"]["Running"]:
                return
        raise ContainerLost("The container was lost, and the work in it. Was its engine stopped?")

    def write(self, folder: str, tree: Tree) -> None:
        files = {posixpath.join(folder, path).lstrip("/"): file for path, file in tree.items()}
        self.api.put_archive(self.name, "/", tar_of(files))

    def read(self, path: str) -> dict[str, File]:
        """A file, or all below a folder, by paths that start with its name. Empty if not there.

        Raises BadTree.
        """
        from docker.errors import APIError

        with tempfile.TemporaryFile() as spool:
            try:
                for chunk in self.api.get_archive(self.name, posixpath.join(self.workdir, path))[0]:
                    if spool.tell() + spool.write(chunk) > MAX_TREE_BYTES:
                        raise BadTree(f"its files take more than {in_units(MAX_TREE_BYTES)}")
                spool.seek(0)
                return read_tar(spool)
            except BadTree as error:
                raise BadTree(f"{path} cannot be read from the container, since {error}") from None
            except APIError as error:
                if error.status_code == 404 or "not a directory" in str(error):
                    return {}
                raise

    def working_tree(self) -> Tree:
        """The working folder, without its history and installed packages."""
        found = {} if self.workdir == "/" else self.read(self.workdir)
        return usable({path.partition("/")[2]: file for path, file in found.items()})

    def commit(self, name: str, labels: dict[str, str], **settings: Any) -> str:
        """Keep its files as an image, which starts a shell. Returns the id."""
        repository, _, tag = name.rpartition(":")
        configuration = {"Labels": labels, "Entrypoint": [], "Cmd": ["sh"], "User": self.user}
        configuration |= settings
        return self.api.commit(self.name, repository, tag, conf=configuration)["Id"]

    def read_files(self, paths: Iterable[str]) -> dict[str, File]:
        found = ((path, self.read(path).get(posixpath.basename(path))) for path in paths)
        return {path: file for path, file in found if file is not None}


def _read_ahead(attached: Any, link: Any) -> bytes:
    """Output that came with the answer's headers, which the SDK's socket passes over."""
    link.settimeout(0)
    with suppress(AttributeError, OSError):  # another transport
        return attached._response.raw._fp.fp.read1()
    return b""


def container(
    image: str, workdir: str | None, limits: Limits, seconds: float
) -> AbstractContextManager[Container]:
    """With no network. It goes by itself after `seconds`, or when its engine starts again."""
    confined = {
        "network_mode": "none",
        "cap_drop": ["ALL"],
        "cap_add": _CAPABILITIES,
        "security_opt": ["no-new-privileges"],
        "mem_limit": limits.memory_mb << 20,
        "memswap_limit": limits.memory_mb << 20,
        "pids_limit": limits.processes,
    }
    return _container(image, workdir, seconds, confined)


def building_container(
    image: str, workdir: str, seconds: float
) -> AbstractContextManager[Container]:
    """For the user's own source. It has the host's network, as a build outside a container has."""
    return _container(image, workdir, seconds, {"network_mode": "host"})


@contextmanager
def _container(
    image: str, workdir: str | None, seconds: float, options: dict[str, Any]
) -> Iterator[Container]:
    with engine() as api, passing_container() as name:
        if (found := inspected(api, image)) is None:
            raise Fault(f"The image {image} is no longer on the Docker engine. Load it again.")
        folder = workdir or found["Config"].get("WorkingDir") or "/"
        try:
            api.create_container(
                image,
                name=name,
                entrypoint=["sleep", str(round(seconds))],
                command=[],
                working_dir=folder,
                user="0",  # or a later command as root would have none of root's capabilities
                labels={LABEL: "sandbox"},
                stop_timeout=0,  # so that its engine need not wait for it
                healthcheck={"test": ["NONE"]},
                host_config=api.create_host_config(
                    auto_remove=True, log_config={"type": "none"}, **options
                ),
                use_config_proxy=False,  # a proxy's address can hold a password
            )
            api.start(name)
            box = Container(api, name, folder, found["Config"].get("User") or "")
            try:
                yield box
            except Stopped:
                raise
            except Exception:
                box.require_running()
                raise
            box.require_running()  # or what seemed to happen in it may only be the way it ended
        finally:
            remove_container(api, name)


def tar_of(tree: Tree) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for path, file in tree.items():
            member = tarfile.TarInfo(path)
            member.mode, member.mtime = 0o755 if file.mode == "executable" else 0o644, int(time())
            if file.mode == "link":
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                member.size = len(file.data)
            archive.addfile(member, io.BytesIO(file.data))
    return packed.getvalue()
