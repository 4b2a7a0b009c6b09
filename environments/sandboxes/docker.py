"""Docker, through its SDK. Nothing is mounted from the host, so the engine may be elsewhere."""

import io
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from ...warehouse.errors import Fault
from ..interpreters import PYTHON_VERSION
from ..leftovers import passing_container
from .base import (
    COMMAND_INSIDE,
    HOSTNAME,
    NOBODY,
    RUNTIME_INSIDE,
    SCRATCH_INSIDE,
    SHARED_MEMORY_BYTES,
    Channel,
    Plan,
)
from .engine import LABEL, engine
from .images import base_name, ensure_image, image_id

if TYPE_CHECKING:
    from docker import APIClient

DEFAULT_IMAGE = "python:{python}-slim"

_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1
_SUPERVISOR_BYTES = 512 << 20


@dataclass(frozen=True)
class DockerSandbox:
    name = "docker"
    isolated = True

    base_image: str = DEFAULT_IMAGE

    def problem(self) -> str | None:
        base = base_name(self.base_image, PYTHON_VERSION)
        try:
            with engine(seconds=20) as api:
                facts = api.info()
                if not (facts.get("MemoryLimit") and facts.get("PidsLimit")):
                    return (
                        "The engine cannot limit memory and processes. "
                        "A rootless one needs cgroup v2, with those controllers delegated."
                    )
                return None if image_id(api, base) else _why_not_pulled(api, base)
        except Fault as error:
            return str(error)

    def trial(self) -> str | None:
        base, python = base_name(self.base_image, PYTHON_VERSION), f"python{PYTHON_VERSION}"
        try:
            with engine(seconds=60) as api, passing_container() as container:
                if image_id(api, base) is None:  # it is pulled when first needed
                    return None
                api.create_container(
                    base,
                    name=container,
                    entrypoint=["sh", "-c", f"{python} -c 'import venv'"],
                    labels={LABEL: "sandbox"},
                    host_config=api.create_host_config(network_mode="none"),
                )
                try:
                    api.start(container)
                    status = api.wait(container)["StatusCode"]
                finally:
                    remove_container(api, container)
        except Fault as error:
            return str(error)
        remedy = "Name one that has in sandbox.docker_image."
        return f"The base image {base} has no {python} with venv. {remedy}" if status else None

    def start(self, plan: Plan) -> AbstractContextManager[Channel]:
        image = partial(ensure_image, setting=self.base_image, plan=plan)
        return supervised(
            image, COMMAND_INSIDE, plan.variables(RUNTIME_INSIDE, SCRATCH_INSIDE), plan
        )


@contextmanager
def supervised(
    image: Callable[["APIClient"], str],
    command: Sequence[str],
    variables: dict[str, str],
    plan: Plan,
) -> Iterator[Channel]:
    """A container that runs the supervisor. `image` sees that there is one, and gives its name."""
    from docker.errors import ImageNotFound

    # Named here, so that it can be removed even if Ctrl-C cuts off the engine's answer.
    with engine() as api, passing_container() as name:
        try:
            try:
                _create(api, name, image(api), command, variables, plan)
            except ImageNotFound:  # it was pruned in between
                _create(api, name, image(api), command, variables, plan)
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            with closing(api.attach_socket(name, streams)) as attached:
                api.start(name)
                with closing(getattr(attached, "_sock", attached)) as link:
                    yield _Multiplexed(link, io.BytesIO(), SCRATCH_INSIDE)
        finally:
            remove_container(api, name)


def _why_not_pulled(api: "APIClient", base: str) -> str | None:
    try:
        api.inspect_distribution(base)
    except OSError as error:
        cause = str(getattr(error, "explanation", None) or error).strip()
        return (
            f"The base image {base} is not on the engine and cannot be pulled ({cause}). "
            "Load it, or name another in sandbox.docker_image."
        )
    return None


def _create(
    api: "APIClient",
    name: str,
    image: str,
    command: Sequence[str],
    variables: dict[str, str],
    plan: Plan,
) -> None:
    """If taskmill is killed, the container's input closes, so it ends and removes itself."""
    # The engine counts files in /tmp as memory.
    memory = (plan.limits.memory_mb << 20) + plan.scratch_bytes + _SUPERVISOR_BYTES
    host_config = api.create_host_config(
        auto_remove=True,
        init=False,
        network_mode="none",
        extra_hosts={HOSTNAME: "127.0.0.1"},
        read_only=True,
        cap_drop=["ALL"],
        security_opt=["no-new-privileges"],
        tmpfs={"/tmp": f"rw,exec,nosuid,nodev,mode=1777,size={plan.scratch_bytes}"},
        shm_size=SHARED_MEMORY_BYTES,
        mem_limit=memory,
        memswap_limit=memory,
        pids_limit=plan.process_cap,
        log_config={"type": "none"},
    )
    api.create_container(
        image,
        name=name,
        entrypoint=list(command),
        environment=variables,
        user=f"{NOBODY}:{NOBODY}",
        hostname=HOSTNAME,
        working_dir="/",
        stdin_open=True,
        labels={LABEL: "sandbox"},
        stop_timeout=0,  # so that its engine need not wait for it
        healthcheck={"test": ["NONE"]},
        host_config=host_config,
        use_config_proxy=False,  # a proxy's address can hold a password
    )


def remove_container(api: "APIClient", name: str) -> None:
    """It may be removing itself already. An engine that has gone does so when it is back."""
    try:
        api.remove_container(name, force=True, v=True)
    except OSError as error:
        if getattr(error, "status_code", None) == 409:
            with suppress(OSError):
                api.wait(name, timeout=30, condition="removed")


@dataclass
class _Multiplexed(Channel):
    """The engine sends output and errors down one socket, in frames."""

    pending: bytearray = field(default_factory=bytearray)

    def complaint(self) -> str:
        try:
            with engine(seconds=20) as api:
                api.ping()
        except Fault as error:
            return str(error)
        return super().complaint()

    def receive(self, seconds: float) -> bytes:
        self.pending += super().receive(seconds)
        output = bytearray()
        while len(self.pending) >= _HEADER.size:
            stream, size = _HEADER.unpack_from(self.pending)
            if len(self.pending) < (end := _HEADER.size + size):
                break
            (output.extend if stream == _STDOUT else self.errors.write)(
                self.pending[_HEADER.size : end]
            )
            del self.pending[:end]
        return bytes(output)
