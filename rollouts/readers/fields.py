"""Takes fields out of a harness's file. A complaint names a type, as a value may be a secret."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...environments.pools.fields import Unreadable
from ...warehouse.errors import unknown_choice
from ..replies import amount, count, dig

Row = dict[str, Any]

# SWE-bench's OWNER__NAME-NUMBER, SWE-smith's OWNER__NAME.COMMIT.BUG, and taskmill's own.
_INSTANCE = re.compile(
    r"[A-Za-z0-9-]+__((?!__)[\w.-])+(-\d+|\.[0-9a-f]{8}\.[\w.-]+)|[0-9a-f]{16}", re.ASCII
)
_ENDINGS = re.compile(r"(?i)(\.traj)?(\.jsonl?)?(\.gz)?$")
_TYPES = {str: "text", bool: "true or false", list: "a list", int: "a number", float: "a number"}


@dataclass(frozen=True)
class Source:
    """The file that a row is in, and the user's names for tools."""

    path: Path
    tools: Mapping[str, str]

    @property
    def stem(self) -> str:
        return _ENDINGS.sub("", self.path.name, count=1)

    @property
    def instance(self) -> str | None:
        """The name of the file or its folder, if that looks like a task's id."""
        names = (self.stem, self.path.absolute().parent.name)
        return next(filter(is_instance, names), None)


def is_instance(name: str) -> bool:
    return bool(_INSTANCE.fullmatch(name))


def is_null(value: Any) -> bool:
    return value is None or value != value  # NaN is pandas' None


def wrong(name: str, value: Any, wanted: str) -> Unreadable:
    found = "missing" if is_null(value) or value == "" else _TYPES.get(type(value), "an object")
    return Unreadable(f"Its `{name}` is {found}, and should be {wanted}.")


def choice(row: Row, name: str, *choices: str) -> str:
    if (value := string(row, name)) not in choices:
        raise Unreadable(unknown_choice(f"`{name}`", value[:20], choices))
    return value


def objects(row: Row, place: str, *, required: bool = False) -> list[Row]:
    value = dig(row, place)
    if is_null(value) and not required:
        return []
    if not isinstance(value, list):
        raise wrong(place, value, "a list of objects")
    for number, item in enumerate(value):
        if not isinstance(item, dict):
            raise wrong(f"{place}[{number}]", item, "an object")
    return value


def part(row: Row, place: str, *, required: bool = False) -> Row:
    value = dig(row, place)
    if not isinstance(value, dict) and (required or not is_null(value)):
        raise wrong(place, value, "an object")
    return value if isinstance(value, dict) else {}


def string(row: Row, place: str) -> str:
    """Text that decides a reward, so another type is not taken for a blank."""
    value = dig(row, place)
    if not isinstance(value, str) and not is_null(value):
        raise wrong(place, value, "text")
    return value if isinstance(value, str) else ""


def word(row: Any, *places: str) -> str | None:
    """The first of these optional fields that holds text."""
    values = (dig(row, place) for place in places)
    return next((value for value in values if isinstance(value, str) and value.strip()), None)


def task_name(row: Row, *names: str) -> str | None:
    for name in names:
        number = count(row.get(name))
        if found := string(row, name).strip() if number is None else str(number):
            return found
    return None


def content(row: Row, place: str) -> str:
    """A message's text, whether it is whole or in parts."""
    value = dig(row, place)
    if not isinstance(value, list):
        return string(row, place)
    parts = (
        item if isinstance(item, str) else word(item, "text", "refusal") or _picture(item)
        for item in value
    )
    return "\n".join(filter(None, parts))


def _picture(item: Any) -> str:
    return "[image]" if "image" in (word(item, "type") or "") else ""


def flag(value: Any) -> bool | None:
    """A spreadsheet or pandas may have made it a number or a word."""
    known = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}
    return known.get(str(value).strip().lower())


def exit_code(value: Any) -> int | None:
    """Harnesses write -1 for a command that timed out, still runs or never ran."""
    is_code = type(value) in (int, float) and abs(value) < 1 << 31 and value == int(value) != -1
    return int(value) if is_code else None


def dollars(row: Any, place: str) -> float | None:
    """A harness that had no prices, or replayed a run, writes 0."""
    return amount(dig(row, place)) or None


def tokens(row: Any, place: str) -> int | None:
    return count(dig(row, place)) or None
