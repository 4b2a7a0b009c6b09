"""The `serve` command."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from ..adapters.client import DEFAULT_PORT
from ..warehouse.limits import MAX_REQUEST_BYTES, MB
from . import wording
from .options import DEFAULT, AsJson, Config, Root, open_workspace, show_result

_REQUEST_MB = MAX_REQUEST_BYTES // MB


def serve(
    manifest: Annotated[
        Path | None,
        typer.Option(metavar="EXPORT", help="Pin its tasks, verifiers, lambdas and budgets."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(metavar="CHECKPOINT", help="Without a manifest: whose prices and budgets."),
    ] = None,
    host: Annotated[str, typer.Option(help="Any but loopback needs TASKMILL_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = DEFAULT_PORT,
    max_episodes: Annotated[int, typer.Option(min=1, help="That are open at once.")] = 1024,
    max_requests: Annotated[int, typer.Option(min=1, max=4096, help="That run or wait.")] = 256,
    max_request_mb: Annotated[int, typer.Option(min=1, help="The size of one.")] = _REQUEST_MB,
    idle_minutes: Annotated[float, typer.Option(help="Until an episode is given up.")] = 60,
    root: Root = DEFAULT,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Serve environments and rewards to a trainer, until interrupted."""
    from ..api.context import log
    from ..api.live.gym import NO_PRICES
    from ..api.live.service import listen, server_for, url_of

    workspace, token = open_workspace(root, config), os.environ.get("TASKMILL_TOKEN", "").strip()
    bounds = {"max_episodes": max_episodes, "max_requests": max_requests}
    with (
        listen(host, port, token or None) as listener,
        workspace.gym(manifest, base=base, idle_seconds=60 * idle_minutes, **bounds) as gym,
    ):
        if (terms := gym.terms())["prices"] is None:
            log.warning("Only plain grading works. %s", NO_PRICES)
        server = server_for(gym, token or None, max_request_mb * MB, max_requests)
        show_result({"url": url_of(listener), **terms}, as_json, _serving)
        sys.stdout.flush()
        with suppress(KeyboardInterrupt):
            server.run([listener])
    log.info("Stopped. Graded: %s.", wording.counts(gym.counts), extra={"lasting": True})


def _serving(state: dict[str, Any]) -> str:
    levels = [
        f"{level['effort']['name']} {level['cost_penalty']:g}"
        + " (uncalibrated)" * (not level["calibrated"])
        for level in state["levels"]
    ]
    return f"Serving {state['tasks']} tasks at {state['url']}\nLambda: {', '.join(levels)}."
