"""The connection to a Docker engine. The SDK is imported only when one is made."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from ...warehouse.errors import Fault

if TYPE_CHECKING:
    from docker import APIClient

LABEL = "taskmill"
REPO_LABEL = "taskmill.repo"  # on an image that was made for one repository
BASE_LABEL = "taskmill.base"  # on one that can be made again from the image with this id


@contextmanager
def engine(seconds: int = 600) -> Iterator["APIClient"]:
    """The engine in DOCKER_HOST or the current Docker context. Its failures become Faults."""
    import docker
    from docker.errors import APIError, DockerException
    from requests import RequestException

    try:
        client = docker.from_env(timeout=seconds)
    except (DockerException, OSError) as error:
        raise Fault(_unreachable(error)) from error
    try:
        with closing(client):
            yield client.api
    except APIError as error:
        raise Fault(f"The Docker engine refused: {error.explanation or error}") from error
    except (DockerException, RequestException) as error:
        raise Fault(_unreachable(error)) from error


def inspected(api: "APIClient", name: str) -> dict[str, Any] | None:
    """What the engine knows of an image. It refuses some names, such as one in capitals."""
    from docker.errors import APIError

    try:
        return api.inspect_image(name)
    except APIError as error:
        if error.status_code in (400, 404):
            return None
        raise


def _unreachable(error: Exception) -> str:
    if "PermissionError" in str(error):
        return (
            "You may not use the Docker engine's socket. Join the docker group, and log in again."
        )
    if any(word in str(error) for word in ("RemoteDisconnected", "ConnectionReset", "BrokenPipe")):
        return "The Docker engine went away. Start it, and run the command again."
    is_absent = any(word in str(error) for word in ("FileNotFoundError", "Connection refused"))
    cause = "" if is_absent else f" ({error})"
    return f"No Docker engine answers{cause}. Start one, or name yours in DOCKER_HOST."
