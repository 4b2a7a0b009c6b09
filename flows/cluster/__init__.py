"""Runs a refresh's batches and desks on a Ray cluster. Ray is imported only when it is used."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from ...api.context import Context
from ...api.settings import Settings
from ...warehouse.errors import BadInput
from .use import ClusterUse


def require_ray(settings: Settings) -> None:
    if settings.ray.address and not (find_spec("ray") and find_spec("prefect_ray")):
        raise BadInput(
            "`ray.address` is set, and Ray is not installed. Install taskmill's `ray` extra, with "
            "`pip install -c constraints.txt '.[ray]'` in its checkout, or remove the setting."
        )


@contextmanager
def on_cluster(context: Context, use: ClusterUse) -> Iterator[Callable[[], None]]:
    """Meanwhile the context's work goes to the cluster. Yields what ends all that is under way."""
    require_ray(context.settings)
    if not context.sandbox.isolated and context.settings.sandbox.backend != "process":
        raise BadInput(
            "Nodes use this machine's kind of sandbox, and it has none that isolates. Install "
            "bubblewrap or Docker (see `taskmill doctor`). To run your own sources on the nodes "
            'with no isolation, set `backend = "process"` under [sandbox].'
        )
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Under `uv run`, Ray would upload the current folder, with any workspace and keys in it.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    from .batches import ClusterBatches
    from .connection import connected
    from .desks import ClusterDesks
    from .members import Members

    before = context.run_batches, context.open_desk
    with connected(context.settings.ray.address or "") as runner:
        members = Members(context, use)
        batches, desks = ClusterBatches(members, runner), ClusterDesks(members)

        def settle() -> None:
            batches.close()
            desks.close()

        context.run_batches, context.open_desk = batches, desks
        try:
            yield settle
        finally:
            context.run_batches, context.open_desk = before
            settle()
