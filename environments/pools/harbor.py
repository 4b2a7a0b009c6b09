"""Harbor's task folders."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...warehouse.ids import digest
from ...warehouse.limits import MAX_TASK_FILES_BYTES, MAX_TEXT_BYTES
from ...warehouse.nesting import parse_toml
from ..configs import table_at, text_in
from ..sources import repository_name
from ..tree_limits import BadTree, paths_below, read_within
from ..trees import File, Tree, tree_id
from .fields import Unreadable

_PARTS = ("tests", "solution", "environment")


@dataclass(frozen=True)
class HarborTask:
    external_id: str
    statement: str
    files: Tree  # its tests, solution and environment
    image: str | None
    workdir: str | None
    seconds: float  # for its tests
    solution_seconds: float
    variables: dict[str, str]  # of its tests
    wants_network: bool
    unsupported: str | None
    settings: str

    kind = "terminal"

    @property
    def repo_id(self) -> str:
        """Tasks that were made from a repository are called OWNER__NAME-NUMBER."""
        name = self.external_id.rpartition("/")[2]
        made = re.fullmatch(r".+?__(.+)-\d+", name)
        return repository_name(made[1] if made else name)

    @property
    def source(self) -> str:
        return self.image or self.external_id

    @cached_property
    def task_id(self) -> str:
        start = {path: file for path, file in self.files.items() if not path.startswith("tests/")}
        return digest(self.external_id, self.kind, self.image, tree_id(start))

    @property
    def original(self) -> str:
        return json.dumps({"task.toml": self.settings})

    def part(self, name: str) -> Tree:
        prefix = f"{name}/"
        return {p.removeprefix(prefix): f for p, f in self.files.items() if p.startswith(prefix)}


def is_harbor_task(folder: Path) -> bool:
    return (folder / "task.toml").is_file()


def read_harbor(folder: Path) -> HarborTask:
    paths = (
        path
        for part in _PARTS
        if (folder / part).is_dir()
        for path in paths_below(folder, f"{part}/")
    )
    try:
        files = read_within(folder, paths, MAX_TASK_FILES_BYTES)
    except BadTree as error:
        raise Unreadable(f"It cannot be read, since {error}. Put them in its image.") from None
    try:
        own = read_within(folder, ("task.toml", "instruction.md"), MAX_TEXT_BYTES)
        settings = parse_toml(written := text_in(own, "task.toml"))
    except BadTree as error:
        raise Unreadable(f"Shorten its task.toml and instruction.md, since {error}.") from None
    except ValueError as error:
        raise Unreadable(f"Its task.toml is not valid TOML: {error}.") from None
    if not (statement := text_in(own, "instruction.md").strip()):
        raise Unreadable("Its instruction.md is missing or empty.")
    for path in (path for path in files if path.endswith(".sh")):  # as checked out on Windows
        data = files[path].data.removeprefix(b"\xef\xbb\xbf")
        is_dos = data.count(b"\r\n") == data.count(b"\n")
        files[path] = File(data.replace(b"\r\n", b"\n") if is_dos else data, files[path].mode)
    environment, verifier = table_at(settings, "environment"), table_at(settings, "verifier")

    def setting(table: dict[str, Any], name: str, *kinds: type) -> Any:
        if (value := table.get(name)) is not None and not isinstance(value, kinds):
            raise Unreadable(f"In its task.toml, `{name}` cannot be {value!r}.")
        return value

    lacks = {
        "It has several steps": bool(settings.get("steps")),
        "It needs several containers": any(
            "compose" in p for p in files if p.count("/") == 1 and p.endswith((".yml", ".yaml"))
        ),
        "Its tests run in a container of their own": verifier.get("environment_mode") == "separate",
        "It needs a GPU": bool(environment.get("gpus")),
    }
    offline = (
        environment.get("network_mode") == "no-network"
        or environment.get("allow_internet") is False
    )
    return HarborTask(
        external_id=setting(table_at(settings, "task"), "name", str) or folder.resolve().name,
        statement=statement,
        files=files,
        image=setting(environment, "docker_image", str),
        workdir=setting(environment, "workdir", str),
        seconds=setting(verifier, "timeout_sec", int, float) or 600,
        solution_seconds=setting(table_at(settings, "agent"), "timeout_sec", int, float) or 600,
        variables={name: str(value) for name, value in table_at(verifier, "env").items()},
        wants_network=not offline,
        unsupported=next((what for what, holds in lacks.items() if holds), None),
        settings=written,
    )
