"""One Docker image for each environment, built when first needed. Tasks never get their own."""

import os
import re
import tarfile
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, TYPE_CHECKING

from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from ...warehouse.layout import locked
from ...warehouse.records import Environment
from ..runtimes import runtime_id
from .base import GUEST, GUEST_INSIDE, RUNTIME_INSIDE, Plan, library_names
from .engine import LABEL, engine, inspected

if TYPE_CHECKING:
    from docker import APIClient

_DOCKERFILE = Path(__file__).with_name("Dockerfile")


@dataclass(frozen=True)
class Pruned:
    removed: list[str]
    kept: list[str]
    containers: int


def base_name(setting: str, python: str) -> str:
    return setting.replace("{python}", python)


def image_id(api: "APIClient", name: str) -> str | None:
    return found["Id"] if (found := inspected(api, name)) else None


def image_name(api: "APIClient", base: str, runtime: str, packages: tuple[str, ...]) -> str:
    """It changes with everything that goes into the image, so a stale one is never used."""
    version = digest(image_id(api, base), runtime, _own_files(), *packages)
    return f"taskmill/{plain_name(Path(packages[0]).stem)}:{version}"


def own_image_name(environment: Environment) -> str:
    """The same for an environment that has an image of its own, and for its revisions."""
    version = digest(environment.base_id or environment.environment_id, _own_files())
    return f"taskmill/{plain_name(environment.repo_id)}:{version}"


def plain_name(name: str) -> str:
    return re.sub("[^a-z0-9]", "", name.lower())[:60] or "library"


def ensure_image(api: "APIClient", setting: str, plan: Plan) -> str:
    base = base_name(setting, plan.python)
    if image_id(api, base) is None:
        api.pull(base)
    name = image_name(api, base, plan.runtime.name, plan.packages)
    if image_id(api, name) is None:
        with locked(plan.cache / "images" / digest(name), wait=True):
            if image_id(api, name) is None:
                _build(api, name, base, plan)
    return name


def prune_images(setting: str, needed: list[Environment]) -> Pruned:
    """Remove taskmill's stopped containers, and its images but those `needed` or running."""
    from docker.errors import APIError

    with engine() as api:
        # A container that was made a moment ago may be about to start.
        swept = api.prune_containers({"label": LABEL, "until": "1m"})["ContainersDeleted"]
        keep = {
            own_image_name(e)
            if e.image
            else image_name(api, base_name(setting, e.python), runtime_id(e), library_names(e))
            for e in needed
        }
        removed, kept = [], []
        for image in api.images(filters={"label": f"{LABEL}=image"}):
            tags = [tag for tag in image["RepoTags"] or () if tag != "<none>:<none>"]
            # An image that the user built on top of ours inherits the label.
            for name in [tag for tag in tags if tag.startswith("taskmill/")]:
                try:
                    if name not in keep:
                        api.remove_image(name)
                except APIError as error:
                    if error.status_code != 409:  # a container is using it
                        raise
                    keep.add(name)
                (kept if name in keep else removed).append(name)
        api.prune_images({"label": f"{LABEL}=image", "dangling": True})
    return Pruned(sorted(removed), sorted(kept), len(swept or ()))


def guest_files() -> list[Path]:
    return sorted(GUEST.glob("*.py"))


@cache
def _own_files() -> str:
    return digest(*(path.read_bytes() for path in (_DOCKERFILE, *guest_files())))


def _build(api: "APIClient", name: str, base: str, plan: Plan) -> None:
    library = " ".join(map(os.path.basename, plan.packages))
    output = ""
    with tempfile.TemporaryFile() as context:
        _write_context(context, plan.runtime)
        events = api.build(
            fileobj=context,
            custom_context=True,
            tag=name,
            buildargs={"BASE": base, "PYTHON": plan.python, "LIBRARY": library},
            network_mode="none",
            rm=True,
            forcerm=True,
            decode=True,
            use_config_proxy=False,  # a proxy's address can hold a password
        )
        for event in events:
            output += event.get("stream", "")
            if "error" in event:
                said = re.sub(r"\x1b\[\d*m| ?(--->|Step|Removing inter).*", "", output).split()
                cause = " ".join(said)[-400:] or event["error"]
                raise Fault(
                    f"No image could be built on {base}: {cause}. "
                    f"Set sandbox.docker_image to one with python{plan.python} and glibc."
                )


def _write_context(file: IO[bytes], runtime: Path) -> None:
    """The very files that the other back ends run, so no index is asked and nothing can drift."""

    def portable(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        """The image makes its own links to its own interpreter."""
        inner = member.name.removeprefix(f"{RUNTIME_INSIDE[1:]}/")
        is_hosts = re.fullmatch(r"pyvenv\.cfg|lib64|bin/(python[\d.]*|[Aa]ctivate.*)", inner)
        return None if is_hosts else member

    with tarfile.open(fileobj=file, mode="w") as archive:
        archive.add(_DOCKERFILE, "Dockerfile")
        archive.add(runtime, RUNTIME_INSIDE, filter=portable)
        for path in guest_files():
            archive.add(path, f"{GUEST_INSIDE}/{path.name}")
    file.seek(0)
