"""What a user says about one source, or a row about itself, in place of taskmill's findings."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Any, Self

SECRET = re.compile(r"\$\{(\w+)\}")  # in an address


@dataclass(frozen=True)
class Recipe:
    """The settings' `[source.NAME]` tables give the meaning of each. None is left to taskmill."""

    python: str | None = None
    packages: tuple[str, ...] | None = None
    test_requirements: tuple[str, ...] | None = None
    extra_requirements: tuple[str, ...] | None = None
    test_options: tuple[str, ...] | None = None
    doctests: bool | None = None
    licence: str | None = None
    setup: tuple[str, ...] | None = None
    test_command: str | None = None
    build_command: str | None = None
    start: tuple[str, ...] | None = None
    variables: dict[str, str] | None = None
    image: str | None = None
    dockerfile: str | None = None
    dockerfile_text: str | None = None  # of one that is not in the repository
    secrets: tuple[str, ...] | None = None
    indexes: tuple[str, ...] | None = None
    git_hosts: tuple[str, ...] | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        given = json.loads(text).items()
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in given}
        return cls(**values)

    @property
    def has_image(self) -> bool:
        return bool(self.image or self.dockerfile)

    @property
    def assignments(self) -> tuple[str, ...]:
        return tuple(f"{name}={value}" for name, value in sorted((self.variables or {}).items()))

    @property
    def text(self) -> str:
        return json.dumps({name: v for name, v in asdict(self).items() if v is not None})


@dataclass(frozen=True)
class RowScript:
    """How swebench would run a row's tests, and read what they print."""

    text: str
    log_parser: str
    eval_type: str
    applies_tests: bool  # the row's test patch is in the script
    # Some parsers depend on these.
    instance_id: str
    repo: str
    version: str
    test_line: str | None = None  # if it gives no hidden test away
