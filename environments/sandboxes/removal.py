"""Finds and removes one repository's images on a Docker engine."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ...warehouse.records import Environment
from ..runtimes import runtime_id
from .base import library_names
from .engine import LABEL, REPO_LABEL, engine
from .images import base_name, image_id, image_name, plain_name

if TYPE_CHECKING:
    from docker import APIClient

_SECONDS_TO_ANSWER = 20


@dataclass(frozen=True)
class Image:
    id: str
    tags: tuple[str, ...]
    digests: tuple[str, ...]
    is_layer: bool  # a nameless step in the build of another

    def __str__(self) -> str:
        return " = ".join(self.tags) or self.id.removeprefix("sha256:")[:12]


@dataclass(frozen=True)
class Images:
    own: list[Image] = field(default_factory=list)  # each before the one that it is built on
    shared: list[Image] = field(default_factory=list)  # another repository or image needs it


@dataclass(frozen=True)
class Wanted:
    """How a repository's images are known, and those that must stay."""

    repo_ids: Collection[str]
    ids: Collection[str]
    libraries: Collection[str]
    base: str  # the setting
    other_ids: Collection[str]
    others: Sequence[Environment]
    pythons: Collection[str]


def find_images(wanted: Wanted) -> Images:
    """Raises Fault if no engine answers."""
    with engine(_SECONDS_TO_ANSWER) as api:
        listed = {image["Id"]: image for image in api.images(all=True)}
        needed = {*wanted.other_ids, *_needed(api, wanted)}
    labels = {name: (image["Labels"] or {}).get(REPO_LABEL) for name, image in listed.items()}
    marked = {name for name in listed if name in wanted.ids or labels[name] in wanted.repo_ids}
    prefixes = tuple(f"taskmill/{plain_name(name)}:" for name in wanted.libraries)
    named = {
        name
        for name, image in listed.items()
        if labels[name] is None and any(tag.startswith(prefixes) for tag in _tags(image))
    }
    chosen = (marked | named) - needed
    layers = set[str]()
    for name in chosen:
        for parent in _parents(listed, name):
            if _tags(listed[parent]) or _digests(listed[parent]) or parent in needed:
                break
            layers.add(parent)
    staying = listed.keys() - chosen - layers
    staying |= {parent for name in staying for parent in _parents(listed, name)}

    def images(names: set[str]) -> list[Image]:
        ordered = sorted(names, key=lambda name: (-len(list(_parents(listed, name))), name))
        return [Image(n, _tags(listed[n]), _digests(listed[n]), n in layers) for n in ordered]

    shared = images((marked | chosen) & staying)
    return Images(images((chosen | layers) - staying), [i for i in shared if not i.is_layer])


def remove_images(images: Sequence[Image]) -> dict[Image, str]:
    """With taskmill's containers of them. Returns those that the engine kept, with its reasons."""
    from docker.errors import APIError, NotFound

    kept = {}
    with engine() as api:
        ids = {image.id for image in images}
        for container in api.containers(all=True, filters={"label": f"{LABEL}=sandbox"}):
            if container["ImageID"] in ids:
                _remove_container(api, container["Id"])
        for image in images:
            try:
                for name in (*image.tags, *image.digests, image.id):
                    with suppress(NotFound):  # it went with its last name
                        # Or the engine would take nameless parents too, which others may need.
                        api.remove_image(name, noprune=True)
            except APIError as error:
                kept[image] = str(error.explanation or error)
    return kept


def _remove_container(api: "APIClient", name: str) -> None:
    from docker.errors import APIError

    try:
        api.remove_container(name, v=True, force=True)
    except APIError as error:
        if error.status_code not in (404, 409):  # it has ended, or is about to
            raise


def _needed(api: "APIClient", wanted: Wanted) -> Iterator[str]:
    """The docker back end's base images, and its images for the other repositories."""
    names = {base_name(wanted.base, python) for python in wanted.pythons}
    builds = {
        (base_name(wanted.base, e.python), runtime_id(e), library_names(e))
        for e in wanted.others
        if library_names(e) and not e.image
    }
    names |= {image_name(api, *build) for build in builds}
    return filter(None, (image_id(api, name) for name in names))


def _parents(listed: dict[str, Any], name: str) -> Iterator[str]:
    while (name := listed[name].get("ParentId")) in listed:
        yield name


def _tags(image: dict[str, Any]) -> tuple[str, ...]:
    return tuple(sorted(tag for tag in image["RepoTags"] or () if not tag.startswith("<none>")))


def _digests(image: dict[str, Any]) -> tuple[str, ...]:
    return tuple(name for name in image["RepoDigests"] or () if not name.startswith("<none>"))
