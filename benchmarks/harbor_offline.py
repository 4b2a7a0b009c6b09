"""Harbor's Docker environment for an engine that can pull nothing. It runs in Harbor's Python.

Harbor cuts the network with a sidecar, whose images it pulls. This gives the container no network
at all instead, by a Compose file that Harbor ships. Everything else is Harbor's own.
"""

from pathlib import Path
from typing import Any

from harbor.environments import docker
from harbor.environments.capabilities import EnvironmentCapabilities
from harbor.environments.docker.docker import DockerEnvironment


class Offline(DockerEnvironment):
    @staticmethod
    def _requires_egress_control(**policies: Any) -> bool:
        return False

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return super().capabilities.model_copy(update={"disable_internet": True})

    @property
    def _docker_compose_paths(self) -> list[Path]:
        no_network = Path(docker.__file__).with_name("docker-compose-no-network.yaml")
        return [*super()._docker_compose_paths, no_network]
