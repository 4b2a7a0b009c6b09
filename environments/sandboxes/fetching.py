"""Finds images on the engine, pulls those that are missing, and keeps those under a budget.

What taskmill has pulled is marked by tags on the engine itself, so all workspaces share the budget.
"""

import re
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...warehouse.errors import Fault
from ...warehouse.ids import digest
from .engine import BASE_LABEL, engine, inspected

if TYPE_CHECKING:
    from docker import APIClient

MARK = "taskmill-pulled"

_guard = threading.RLock()
_in_use = Counter[str]()
_pulling: dict[str, threading.Lock] = defaultdict(threading.Lock)


class NoImage(Fault):
    """It is not on the engine, and was not pulled."""


@dataclass(frozen=True)
class Image:
    id: str
    digest: str | None = None  # NAME@DIGEST, if it came from a registry


@dataclass(frozen=True)
class ImageStore:
    pull: bool = False
    disk_gb: float = 100

    def find(self, names: Sequence[str], pullable: str | None) -> Image:
        """The first of `names` that is on the engine, or else `pullable` from its registry."""
        with engine(seconds=3600) as api:
            for name in filter(_is_name, names):
                if found := inspected(api, name):
                    return _image(found, name)
            if pullable is None:
                raise NoImage(f"The image {names[0]} is not on the Docker engine. Pull or load it.")
            return _image(self._fetch(api, pullable), pullable)

    @contextmanager
    def using(self, image: Image) -> Iterator[str]:
        """Its id on the engine, where it stays meanwhile. One that has gone is pulled again."""
        with _guard:
            _in_use[image.id] += 1
        try:
            with engine(seconds=3600) as api:
                if (found := inspected(api, image.id)) is None:
                    if image.digest is None:
                        raise NoImage(
                            f"The image {image.id} is no longer on the Docker engine, and came "
                            "from no registry. Load it again."
                        )
                    found = self._fetch(api, image.digest)
                if marks := _marks(found):  # the engine notes the time of this
                    api.tag(found["Id"], MARK, marks[0].partition(":")[2])
            yield found["Id"]
        finally:
            with _guard:
                _in_use[image.id] -= 1

    def _fetch(self, api: "APIClient", name: str) -> dict[str, Any]:
        with _guard:
            turn = _pulling[name]
        with turn:
            if _is_name(name) and (found := inspected(api, name)):
                return found
            if not self.pull:
                raise NoImage(
                    f"The image {name} is not on the Docker engine. Pull it, or set `pull = true` "
                    "under [images]."
                )
            known = set(api.images(quiet=True))
            found = _pull(api, name)
            if found["Id"] not in known or _marks(found):
                for tag in _tags(found) or [name]:
                    api.tag(found["Id"], MARK, digest(tag))
            self._make_room(api, found["Id"])
            return found

    def _make_room(self, api: "APIClient", newest: str) -> None:
        """The one that was used longest ago goes first. Shared layers count for each image."""
        with _guard:
            listed = (inspected(api, name) for name in set(api.images(MARK, quiet=True)))
            ours = [found for found in listed if found and _is_ours(found)]
            size = sum(found["Size"] for found in ours)
            for found in sorted(ours, key=lambda found: found["Metadata"]["LastTagTime"]):
                name = found["Id"]
                if size <= self.disk_gb * 10**9:
                    return
                is_busy = _in_use[name] or api.containers(all=True, filters={"ancestor": name})
                if name != newest and not is_busy:
                    _remove(api, found)
                    size -= found["Size"]


def _pull(api: "APIClient", name: str) -> dict[str, Any]:
    from docker.errors import APIError, InvalidRepository

    cause = "that is no image's name"
    try:
        events = api.pull(name, stream=True, decode=True) if _is_name(name) else ()
        cause = next((event["error"] for event in events if "error" in event), cause)
        if _is_name(name) and (found := inspected(api, name)):
            return found
    except (APIError, InvalidRepository) as error:
        cause = str(getattr(error, "explanation", None) or error)
    raise NoImage(
        f"The image {name} is not on the Docker engine, and cannot be pulled "
        f"({cause.strip()[:300]}). Check its name and `docker login`, or load it."
    )


def _remove(api: "APIClient", found: dict[str, Any]) -> None:
    """With what taskmill built on it. The marks go last, so that the next try finds the rest."""
    from docker.errors import APIError

    built = api.images(filters={"label": f"{BASE_LABEL}={found['Id']}"})
    tags = [tag for image in built for tag in _tags(image) if tag.startswith("taskmill/")]
    for tag in (*tags, *_tags(found), *_marks(found), found["Id"]):
        with suppress(APIError):  # it has gone already, or a container has just begun to use it
            api.remove_image(tag)


def _image(found: dict[str, Any], name: str) -> Image:
    """The engine shortens names, so the registry is told by the end of the repository's."""
    repository = re.sub(r"(:[^/@]*)?(@.*)?$", "", name)
    digests = sorted(
        found.get("RepoDigests") or (), key=lambda d: not repository.endswith(d.partition("@")[0])
    )
    return Image(found["Id"], next(iter(digests), None))


def _is_name(text: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.:/@-]*", text))


def _marks(found: dict[str, Any]) -> list[str]:
    return [tag for tag in found["RepoTags"] or () if tag.startswith(f"{MARK}:")]


def _tags(found: dict[str, Any]) -> list[str]:
    return [tag for tag in found["RepoTags"] or () if not tag.startswith((f"{MARK}:", "<none>"))]


def _is_ours(found: dict[str, Any]) -> bool:
    """A name that someone has given it since makes it theirs."""
    return all(f"{MARK}:{digest(tag)}" in _marks(found) for tag in _tags(found))
