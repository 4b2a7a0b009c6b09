"""The queries in `named/`, and the parameters that the opening comment of any query declares."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .errors import BadInput

_DECLARED = re.compile(r"(?m)^-- \$(\w+)(?: = (null|-?\d+(?:\.\d+)?|'[^'\n]*'))?: (.*)$")


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str  # as SQL. Empty if a value must be given
    meaning: str

    def value_of(self, given: Any) -> Any:
        """A command line gives text, which becomes a number where the default is one."""
        if not (isinstance(given, str) and self.default[-1:].isdigit()):
            return given
        kind, what = (float, "a number") if "." in self.default else (int, "a whole number")
        try:
            return kind(given)
        except ValueError:
            raise BadInput(f"The parameter {self.name} takes {what}, not {given!r}.") from None

    @property
    def default_value(self) -> Any:
        return None if self.default == "null" else self.value_of(self.default.strip("'"))


def parameters_of(query: str) -> dict[str, Parameter]:
    """From lines such as `-- $limit = 10: how many rows`."""
    found = [Parameter(name.lower(), *rest) for name, *rest in _DECLARED.findall(query)]
    return {parameter.name: parameter for parameter in found}


def question_of(query: str) -> str:
    return query.partition("\n")[0].removeprefix("-- ")


@functools.cache
def named_queries() -> dict[str, str]:
    """The SQL of each. Their names have hyphens, and so are never a view's."""
    paths = sorted((Path(__file__).parent / "named").glob("*.sql"))
    return {path.stem: path.read_text() for path in paths}
