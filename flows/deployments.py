"""A workspace's deployments: one for the refresh, with the schedule, and one for each stage."""

import re
import socket
from pathlib import Path

from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Schedule
from prefect.types.entrypoint import EntrypointType

from ..warehouse.errors import BadInput
from ..warehouse.ids import digest
from .deployed import refresh
from .summary import STAGES

_NAME = re.compile(r"\w[\w-]{0,99}")


def deployment_name(root: Path, given: str | None) -> str:
    """Most workspaces are called `workspace`, and two on one server must not replace each other."""
    if given is None:
        folder = "-".join(re.findall(r"\w+", root.name, re.ASCII))[:40] or "workspace"
        return f"{folder}-{digest(socket.gethostname(), str(root))[:6]}"
    if not _NAME.fullmatch(given):
        raise BadInput(f"{given!r} cannot name a deployment. Use letters, digits, - and _.")
    return given


def deployments(
    name: str, root: Path, config: Path | None, schedule: Schedule, work_pool: str | None
) -> list[RunnerDeployment]:
    def one(stage: str | None) -> RunnerDeployment:
        return RunnerDeployment.from_flow(
            refresh,
            name=f"{name}-{stage}" if stage else name,
            schedule=None if stage else schedule,
            paused=False,
            parameters={
                "workspace": str(root),
                "config": config and str(config),
                "stages": stage and [stage],
            },
            description=f"Only the `{stage}` stage." if stage else "The whole refresh.",
            tags=["taskmill"],
            work_pool_name=work_pool,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )

    return [one(stage) for stage in (None, *STAGES)]
