"""Runs what a user asks: SQL, a named query, or the name of a view."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import duckdb

from .catalogue import descriptions
from .errors import BadInput, unknown_choice
from .generations import current
from .layout import Layout
from .materialised import is_large
from .mistakes import explained, unknown_name
from .named_queries import named_queries, parameters_of
from .query import connect_for_named
from .read_only import check_reading, tokens

if TYPE_CHECKING:
    import polars

T = TypeVar("T")
_ROWS_AT_ONCE = 2048
# The named queries' parameters that take one. A mistyped one would give no rows, which reads as
# good news.
_CHECKPOINTS = ("checkpoint", "before", "after")


@dataclass(frozen=True)
class Query:
    """It is known to write nothing, and has a value for each parameter."""

    connection: duckdb.DuckDBPyConnection
    text: str
    values: dict[str, Any]

    def rows(self) -> tuple[list[str], Iterator[tuple[Any, ...]]]:
        """The columns' names, and the rows, which are made as they are fetched."""
        cursor = self._stoppably(lambda: self.connection.execute(self.text, self.values or None))
        batches = iter(lambda: self._stoppably(lambda: cursor.fetchmany(_ROWS_AT_ONCE)), [])
        return [column[0] for column in cursor.description], itertools.chain.from_iterable(batches)

    def frame(self) -> "polars.DataFrame":
        return self._stoppably(lambda: self._relation().pl())

    def write_parquet(self, path: Path) -> None:
        self._stoppably(lambda: self._relation().write_parquet(str(path), compression="zstd"))

    def _relation(self) -> duckdb.DuckDBPyRelation:
        return self.connection.sql(self.text, params=self.values or None)

    def _stoppably(self, work: Callable[[], T]) -> T:
        """In a thread, since DuckDB looks for Ctrl-C only between tasks, and one can take hours."""
        with ThreadPoolExecutor(1) as pool:
            future = pool.submit(work)
            try:
                return future.result()
            finally:
                while not future.done():
                    self.connection.interrupt()
                    wait([future], timeout=0.05)


@contextmanager
def asking(
    layout: Layout,
    connect: Callable[[str], duckdb.DuckDBPyConnection],
    asked: str,
    given: Mapping[str, Any],
) -> Iterator[Query]:
    """`connect` gives the views that a text names. DuckDB's errors within are put in our words."""
    text, given = _text_of(asked), {name.lower(): value for name, value in given.items()}
    is_named = asked.strip() in named_queries()
    checkpoints = [given[n] for n in _CHECKPOINTS if is_named and given.get(n) is not None]
    # Without the comments, in which a word may be the name of a large view.
    code = " ".join(token.text for token in tokens(text)) + " checkpoints" * bool(checkpoints)
    is_costly = is_named and is_large(current(layout))
    with connect_for_named(layout, code) if is_costly else connect(code) as connection:
        try:
            if is_named:  # checking one of ours would take longer than many of them do
                (statement,) = connection.extract_statements(text)
            else:
                statement = check_reading(connection, text)
            values = _values(text, statement.named_parameters, given)
            for checkpoint in checkpoints:
                _check_known(connection, checkpoint)
            yield Query(connection, statement.query, values)
        except duckdb.Error as error:
            raise explained(layout, code, error) from error


def _text_of(asked: str) -> str:
    try:
        asked.encode()
    except UnicodeEncodeError:
        raise BadInput("The query is not UTF-8. Save or type it as UTF-8.") from None
    if not re.fullmatch(r"\w[\w-]*", name := asked.strip()):
        return asked
    if name in named_queries():
        return named_queries()[name]
    if name.lower() in descriptions():
        return f"from {name}"
    raise unknown_name(name)


def _values(text: str, used: set[str], given: Mapping[str, Any]) -> dict[str, Any]:
    declared, names = parameters_of(text), sorted(name.lower() for name in used)
    for name in sorted(given.keys() - names):
        if not names:
            raise BadInput(f"{name!r} was given, but the query has no parameters such as ${name}.")
        raise BadInput(unknown_choice("parameter", name, names))
    values = {}
    for name in names:
        parameter = declared.get(name)
        if name in given:
            values[name] = parameter.value_of(given[name]) if parameter else given[name]
        elif parameter and parameter.default:
            values[name] = parameter.default_value
        else:
            meaning = f" ({parameter.meaning})" if parameter else ""
            raise BadInput(f"The query needs a value for ${name}{meaning}. Add {name}=VALUE.")
    return values


def _check_known(connection: duckdb.DuckDBPyConnection, checkpoint: Any) -> None:
    found = connection.sql("select checkpoint from checkpoints order by all").fetchall()
    if checkpoint not in (known := [name for (name,) in found]):
        raise BadInput(unknown_choice("checkpoint", str(checkpoint), known))
