"""The views' SQL, and which views and tables a query needs."""

import functools
import re
from collections.abc import Mapping
from pathlib import Path

from .parts import tables_in

_NAME = re.compile(r"(?:stored\.)?\w+")
_CATALOGUE = re.compile(r"(?i)\b(show|information_schema|duckdb_\w+|pg_\w+|sqlite_\w+)\b")


@functools.cache
def public_views() -> dict[str, str]:
    """Each after those that it uses."""
    paths = sorted((Path(__file__).parent / "views").glob("*.sql"))
    text = re.sub(r"(?m)^ *--.*", "", "".join(path.read_text() for path in paths))
    return {found[1]: found[0] for found in re.finditer(r"(?ms)^create view (\S+) .*?;$", text)}


def needed(
    folder: Path, query: str | None, instead: Mapping[str, str] | None = None
) -> tuple[list[Path], list[str]]:
    """The tables' folders and the views' names. `instead` gives some views other SQL."""
    tables = {f"stored.{table.name}": table for table in tables_in(folder)}
    texts = {**dict.fromkeys(tables, ""), **public_views(), **(instead or {})}
    named = texts.keys() if query is None else _named_by(query, texts)
    return [t for n, t in tables.items() if n in named], [n for n in public_views() if n in named]


def _named_by(query: str, views: Mapping[str, str]) -> set[str]:
    """Also through other views. All of them, if it asks about the catalogue or names none."""
    found, pending = set[str](), [re.sub(r'"|\s*(\.)\s*', r"\1", query)]
    for text in pending:
        new = set(_NAME.findall(text.lower())) & views.keys() - found
        found |= new
        pending += [views[name] for name in new]
    return set(views) if _CATALOGUE.search(query) or not found else found
