"""Builds other people's Dockerfiles."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..installers import BuildError, ToolError, cause_in, run_tool
from ..trees import Tree, tree_id, write_tree
from .containers import tar_of
from .engine import REPO_LABEL, engine
from .fetching import ImageStore, NoImage
from .images import image_id

# The engine's own builder knows none of these.
_BUILDKIT = re.compile(
    r"(?im)^\s*((RUN|COPY|ADD)\s+(--(mount|link|chmod)|.*<<-?['\"]?\w)|#\s*syntax)"
)


def build_image(context: Tree, store: ImageStore | None = None, repo_id: str | None = None) -> str:
    """The id of an imported task's image. It is built once."""
    name = f"taskmill-task:{tree_id(context)}"
    with engine() as api:
        if found := image_id(api, name):
            return found
    labels = {REPO_LABEL: repo_id} if repo_id else {}
    return build_dockerfile(context, "Dockerfile", name, store or ImageStore(), labels=labels)


def build_dockerfile(
    context: Tree,
    path: str,
    name: str,
    store: ImageStore,
    *,
    labels: Mapping[str, str] | None = None,
    network: str | None = None,
    secrets: tuple[str, ...] = (),
) -> str:
    """`secrets` are variables, which `RUN --mount=type=secret` may ask for. Raises BuildError."""
    text = context[path].data.decode("utf-8-sig", "replace")
    with ExitStack() as held:
        for base in sorted(set(_bases(text))):
            try:
                held.enter_context(store.using(store.find([base], base)))
            except NoImage as error:
                raise ToolError(f"Its Dockerfile starts from {base}. {error}".rstrip(".")) from None
        if _BUILDKIT.search(text):
            options = [f"--secret=id={secret},env={secret}" for secret in secrets]
            options += [f"--label={key}={value}" for key, value in (labels or {}).items()]
            options += [f"--network={network}"] if network else []
            _with_buildkit(context, path, [f"--tag={name}", *options])
        else:
            _with_engine(context, dockerfile=path, tag=name, labels=labels, network_mode=network)
    with engine() as api:
        return image_id(api, name) or name


def _bases(text: str) -> Iterator[str]:
    """Arguments have their defaults. A base that depends on another is left to the engine."""
    stages = {"scratch", *map(str.lower, re.findall(r"(?im)^\s*FROM\s.*\sAS\s+(\S+)", text))}
    defaults = dict(re.findall(r"(?im)^\s*ARG\s+(\w+)=[\"']?([^\s\"']*)", text))
    pattern = r"(?im)^\s*(?:FROM\s+(?:--\S+\s+)*(\S+)|COPY\s.*--from=(\D\S*))"
    for found in map("".join, re.findall(pattern, text)):
        base = re.sub(r"\$\{?(\w+)\}?", lambda named: defaults.get(named[1], named[0]), found)
        if base.lower() not in stages and "$" not in base:
            yield base


def _with_engine(context: Tree, **options: Any) -> None:
    output = ""
    with engine(seconds=3600) as api:
        options |= {"custom_context": True, "forcerm": True, "rm": True, "decode": True}
        # A proxy's address can hold a password.
        for event in api.build(
            fileobj=io.BytesIO(tar_of(context)), use_config_proxy=False, **options
        ):
            output = (output + event.get("stream", ""))[-4000:]
            if "error" in event:
                said = re.sub(r"\x1b\[\d*m| ?(--->|Step |Removing inter).*", "", output)
                raise ToolError(f"Its Dockerfile does not build: {cause_in(said + event['error'])}")


def _with_buildkit(context: Tree, path: str, options: list[str]) -> None:
    if (docker := shutil.which("docker")) is None:
        raise BuildError("Its Dockerfile needs BuildKit. Install the docker command, with buildx")
    with tempfile.TemporaryDirectory(prefix="taskmill-") as folder:
        write_tree(context, Path(folder))
        command: list[str | Path] = [docker, "build", "--progress=plain", f"--file={path}"]
        variables = {**os.environ, "DOCKER_BUILDKIT": "1"}
        run_tool([*command, *options, "."], variables, "Building its Dockerfile", folder)
