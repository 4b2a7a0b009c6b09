"""Which columns of a snapshot give answers away. `withholding.toml` has the list."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any, Literal, get_args

from .query import sql_string

Sort = Literal["open", "answers", "reasons", "attempts"]

CUT = "[withheld]"
_PLAIN = re.compile(r"BOOLEAN|U?[A-Z]*INT(EGER)?|DOUBLE|FLOAT|DECIMAL\(.*\)|TIMESTAMP[A-Z ]*")


@functools.cache
def listing() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def sort_of(view: str, column: str, type: str) -> Sort | None:
    """None for a column that nobody has thought about."""
    own = listing()["views"].get(view, {})
    if found := [sort for sort in get_args(Sort) if column in own.get(sort, ())]:
        return found[0]
    return "open" if _PLAIN.fullmatch(type) or column in listing()["open"] else None


def withheld(column: str, type: str, sort: Sort) -> str:
    """The SQL that takes the column's place, with the same name and type."""
    name = f'"{column}"'
    if sort != "reasons":
        return f"null::{type} as {name}"
    cut = f"[{_opening('said')} for said in {name}]" if type.endswith("[]") else _opening(name)
    return f"{cut} as {name}"


def _opening(text: str) -> str:
    pattern = sql_string(rf"^(?:(?:{'|'.join(listing()['harmless'])}) ?)*")
    start = f"regexp_extract({text}, {pattern})"
    return f"if({start} <> {text}, ltrim(rtrim({start}) || ' {CUT}'), {text})"
