"""Joins the cluster, and sends it work through prefect-ray."""

import contextvars
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import ray
from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.context import SettingsContext
from prefect_ray import RayTaskRunner
from prefect_ray.context import remote_options
from prefect_ray.task_runners import PrefectRayFuture
from ray._private import worker as ray_worker
from ray.exceptions import AuthenticationError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ...environments.stopping import Stopped, stopping
from ...warehouse.errors import BadInput, Fault
from .node import Order, Outcome, run_order

_CONNECT_SECONDS, _POLL_SECONDS, _CANCEL_SECONDS = 10, 0.3, 30
_ORDER = Task(run_order, name="taskmill-batch", cache_policy=NO_CACHE, persist_result=False)


class Lost(Exception):
    """A worker process or its node went before it had answered."""


class _Withheld(SettingsContext):
    """Prefect's settings, with the key to its server, would go with every task."""

    def serialize(self, include_secrets: bool = True) -> dict[str, Any]:
        return {}


class NodeRunner(RayTaskRunner[Outcome]):
    """Nodes do not report to Prefect, whose server may listen only on the driver's loopback.

    The driver records each batch as a task instead.
    """

    @staticmethod
    def _run_prefect_task(*_: Any, task: Any, parameters: dict[str, Any], **__: Any) -> Any:  # pyright: ignore[reportIncompatibleMethodOverride]
        return task.fn(parameters["order"].order)

    def run(self, order: Order, node_id: str) -> Outcome:
        """Raises Lost. On Ctrl-C it raises Stopped, once the batch has ended its sandboxes."""
        # Outside the flow's context, or the flow would be sent too, with all that it closes over.
        future = contextvars.Context().run(self._send, order, node_id)
        try:
            return awaited(future.result)
        except Stopped:
            for force in (False, True):
                with suppress(RayError):
                    ray.cancel(future.wrapped_future, force=force)
                if ray.wait([future.wrapped_future], timeout=_CANCEL_SECONDS)[0]:
                    break
            raise

    def _send(self, order: Order, node_id: str) -> PrefectRayFuture[Outcome]:
        options = {"num_cpus": 1, "max_retries": 0, "scheduling_strategy": on_node(node_id)}
        with _Withheld.model_construct(), remote_options(**options):
            return self.submit(_ORDER, {"order": _Sealed(order)})


class _Sealed:
    """Prefect walks a parameter that is a dataclass, field by field."""

    def __init__(self, order: Order) -> None:
        self.order = order


def on_node(node_id: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node_id, soft=False)


def awaited(get: Callable[..., Outcome]) -> Outcome:
    """`get` takes a timeout."""
    while not stopping.is_set():
        try:
            return get(timeout=_POLL_SECONDS)
        except TimeoutError:
            continue
        except RayError as error:
            raise Lost(type(error).__name__) from None
    raise Stopped


@contextmanager
def connected(address: str) -> Iterator[NodeRunner]:
    host, _, port = address.rpartition(":")
    try:  # Ray itself would keep trying for minutes
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
    except OSError as error:
        raise Fault(
            f"The Ray cluster at {address} does not answer ({error.strerror or error}). Start it "
            "with `ray start --head`, correct `ray.address`, or remove that to work locally."
        ) from None
    options = {"namespace": "taskmill", "configure_logging": False, "log_to_driver": False}
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        try:
            with _keeping_signals():
                runner = stack.enter_context(NodeRunner(address, options))
        except AuthenticationError:
            raise BadInput(
                f"The Ray cluster at {address} needs its token. Copy ~/.ray/auth_token from its "
                "head, or export RAY_AUTH_TOKEN. If it has none, export RAY_AUTH_MODE=disabled."
            ) from None
        except (OSError, RuntimeError, RayError) as error:
            cause = " ".join(str(error.__cause__ or error).split())[:400]
            raise Fault(
                f"The Ray cluster at {address} cannot be joined: {cause} This machine must be one "
                f"of its nodes (`ray start --address {address} --num-cpus 0`), with the same "
                "versions of Python and Ray."
            ) from None
        yield runner


@contextmanager
def _keeping_signals() -> Iterator[None]:
    """Ray takes SIGTERM for itself, and would exit before the run was recorded."""
    before = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, before)


@contextmanager
def _quiet() -> Iterator[None]:
    """Ray prints the cluster's news to stdout, where the result goes. It joins Prefect's log."""
    logger, printer = logging.getLogger("ray"), ray_worker.print_to_stdstream

    def note(data: dict[str, Any], ignore_prefix: bool) -> None:
        logger.warning("%s", "\n".join(data["lines"]))

    ray_worker.print_to_stdstream, logger.propagate = note, True
    try:
        yield
    finally:
        ray_worker.print_to_stdstream = printer
