"""Builds other people's Dockerfiles."""

import io
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

from ..configs import text_in
from ..installers import BuildError, ToolError, cause_in, run_tool
from ..leftovers import temporary_folder
from ..trees import Tree, tree_id, write_tree
from .containers import tar_of
from .engine import REPO_LABEL, engine, inspected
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
    output, packed = "", io.BytesIO(tar_of(_unignored(context, options["dockerfile"])))
    options |= {"custom_context": True, "forcerm": True, "rm": True, "decode": True}
    with engine(seconds=3600) as api:
        try:
            # A proxy's address can hold a password.
            for event in api.build(fileobj=packed, use_config_proxy=False, **options):
                output += event.get("stream", "")
                if "error" in event:
                    said = re.sub(r"\x1b\[\d*m| ?(--->|Step |Removing inter).*", "", output[-4000:])
                    cause = cause_in(said + event["error"])
                    raise ToolError(f"Its Dockerfile does not build: {cause}")
        finally:
            for name in reversed(list(_steps_with_files(output))):
                if (found := inspected(api, name)) and not found["RepoTags"]:
                    with suppress(OSError):  # the image is built on it
                        api.remove_image(name, noprune=True)


def _steps_with_files(output: str) -> Iterator[str]:
    """The images of the steps from each stage's first COPY on.

    Those of an earlier stage or a failed build have no name by which a purge could find them.
    """
    has_files = False
    for step, name in re.findall(r"(?m)^Step \d+/\d+ : (\w+)|^ ---> ([0-9a-f]{12})$", output):
        has_files = step.upper() != "FROM" and (has_files or step.upper() in ("COPY", "ADD"))
        if name and has_files:
            yield name


def _unignored(context: Tree, dockerfile: str) -> Tree:
    """The client, and not the engine, applies .dockerignore."""
    from docker.utils.build import PatternMatcher

    lines = [line.strip() for line in text_in(context, ".dockerignore").splitlines()]
    ignored = PatternMatcher([line for line in lines if line and not line.startswith("#")])

    def is_ignored(path: str) -> bool:
        return path != dockerfile and ignored.matches(cast(Any, path))

    return {path: file for path, file in context.items() if not is_ignored(path)}


def _with_buildkit(context: Tree, path: str, options: list[str]) -> None:
    if (docker := shutil.which("docker")) is None:
        raise BuildError("Its Dockerfile needs BuildKit. Install the docker command, with buildx")
    with temporary_folder() as folder:
        write_tree(context, Path(folder))
        command: list[str | Path] = [docker, "build", "--progress=plain", f"--file={path}"]
        variables = {**os.environ, "DOCKER_BUILDKIT": "1"}
        run_tool([*command, *options, "."], variables, "Building its Dockerfile", folder)
