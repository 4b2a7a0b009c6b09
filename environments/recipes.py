"""What a user says about one source, where taskmill's own findings will not do."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self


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

    @classmethod
    def parse(cls, text: str) -> Self:
        given = json.loads(text).items()
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in given}
        return cls(**values)

    @property
    def text(self) -> str:
        return json.dumps({name: v for name, v in asdict(self).items() if v is not None})
