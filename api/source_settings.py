"""The settings of one source, and of the images that sources and imported tasks run in."""

import re
from typing import Annotated, Self

from pydantic import Field, model_validator

from ..environments.recipes import SECRET
from .setting_types import Amount, Section

ImageName = Annotated[str, Field(pattern=r"^\w[\w.:/@-]*$")]

_VARIABLE = re.compile(r"[A-Za-z_]\w*")
_OURS = ("PATH", "HOME", "TMPDIR", "PYTHONPATH", "PYTHONHASHSEED", "PYTHONDONTWRITEBYTECODE")
# A login whose last part is written out. A token often stands in the place of the user.
_WRITTEN_LOGIN = re.compile(r"https?://(?:[^/@\s:]*:)?(?!\$)[^/@\s:]+@")


class ImageSettings(Section):
    pull: bool = True
    """Whether an image that a source or an imported task names is pulled when it is missing."""
    disk_gb: Amount = 100
    """The most that pulled images may take. Those used longest ago go, and are pulled again."""
    namespace: ImageName | None = None
    """Where to pull from for a SWE-bench row that names no image, such as "swebench"."""


class SourceSettings(Section):
    python: Annotated[str, Field(pattern=r"^3\.\d+$")] | None = None
    """The Python version, such as "3.12". It must be installed."""
    packages: list[str] | None = None
    """The folders and files that hold the project's own code."""
    test_requirements: list[str] | None = None
    """What the tests need, in place of what taskmill finds."""
    extra_requirements: list[str] | None = None
    """What they need besides."""
    test_options: list[str] | None = None
    """More arguments for pytest."""
    doctests: bool | None = None
    """False leaves doctests out."""
    licence: str | None = None
    """In place of the one that taskmill finds."""
    test_command: str | None = None
    """In place of pytest: a shell command that writes JUnit XML to $JUNIT_XML."""
    image: ImageName | None = None
    """A Docker image in which it is built and run."""
    dockerfile: str | None = None
    """The same from a Dockerfile: a path in the repository, or with ./ or ../ from this file."""
    setup: list[str] | None = None
    """Shell commands that run once in its tree, with the network, and in its image as root."""
    build_command: str | None = None
    """Compiles its extensions in place. For setuptools it is found."""
    start: list[str] | None = None
    """Shell commands that start the tests' services in the sandbox, and return when they are up."""
    variables: dict[str, str] | None = None
    """Environment variables for its tests and services."""
    secrets: list[str] | None = None
    """The environment variables that its build may see, by name. Nothing keeps their values."""
    indexes: list[str] | None = None
    """Private package indexes, such as "https://ci:${TOKEN}@packages.example.com/simple"."""
    git_hosts: list[str] | None = None
    """Logins for it and its git dependencies, such as "https://ci:${TOKEN}@git.example.com"."""

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        """No message may quote a value, which could be a password."""
        if self.image and self.dockerfile:
            raise ValueError("Give `image` or `dockerfile`, not both.")
        if self.python and (self.image or self.dockerfile):
            raise ValueError("An image brings its own Python. Leave out `python`.")
        for key in ("secrets", "variables"):
            if not all(map(_VARIABLE.fullmatch, getattr(self, key) or ())):
                raise ValueError(f"`{key}` takes the names of variables, such as ACME_TOKEN.")
        if taken := [name for name in self.variables or () if name in _OURS]:
            raise ValueError(f"The sandbox sets {taken[0]} itself. Take it out of `variables`.")
        for url in (*(self.indexes or ()), *(self.git_hosts or ())):
            if not re.fullmatch(r"https?://\S+", url):
                raise ValueError(
                    "`indexes` and `git_hosts` take addresses that start with https://."
                )
            if unknown := set(SECRET.findall(url)).difference(self.secrets or ()):
                raise ValueError(
                    f"An address uses ${{{min(unknown)}}}. Add that name to `secrets`."
                )
        for key, value in self.model_dump(exclude={"variables", "start"}).items():
            if _WRITTEN_LOGIN.search(str(value)):
                raise ValueError(
                    f"An address in `{key}` has a password written out, and these settings are "
                    "stored. Write ${NAME} in its place, and list NAME in `secrets`."
                )
        return self
