"""Tells a query that only reads from one that could write.

A statement's type does not settle it. A SELECT may hold a COPY or a DELETE in its WITH clause, and
may call a function that logs to a file. DuckDB cannot be given a folder for reading only, and gives
no syntax tree for a PIVOT, so its tokens and its parser are used.
"""

import itertools
import re
from typing import NamedTuple

import duckdb

from .errors import BadInput

_TYPES = (duckdb.StatementType.SELECT, duckdb.StatementType.MULTI)  # a PIVOT is several statements
_OPENINGS = {
    *("select", "from", "with", "values", "table", "(", "describe", "desc", "summarize", "show"),
    *("pivot", "pivot_wider", "unpivot", "pivot_longer"),
}
_WRITING_WORDS = {"copy", "delete", "insert", "merge", "truncate", "update"}
# Any other table function is refused, so that one which a later DuckDB adds is too.
_READING_FUNCTIONS = re.compile(
    r"range|generate_series|unnest|repeat(_row)?|glob|histogram(_values)?|summary|query_table"
    r"|json_(each|tree)|read_(csv|json|ndjson|parquet|text|blob)\w*|sniff_csv|parquet_\w+"
    r"|duckdb_\w+|pragma_\w+|pg_timezone_names|icu_calendar_names"
)
_BINDS_TEXT = "json_serialize_plan"  # a scalar function, which prepares any statement it is given
_REMEDY = "To save a result, use --format and redirect the output."
_refused_functions = set[str]()


class Token(NamedTuple):
    text: str  # with the white space after it
    kind: str

    @property
    def word(self) -> str:
        return self.text.strip().strip('"').lower()


def tokens(query: str) -> list[Token]:
    """Without the comments."""
    data = query.encode()
    found = [*duckdb.tokenize(query), (len(data), None)]
    return [
        Token(data[start:end].decode(), kind.name)
        for (start, kind), (end, _) in itertools.pairwise(found)
        if kind is not None and kind.name != "comment"
    ]


def check_reading(connection: duckdb.DuckDBPyConnection, query: str) -> duckdb.Statement:
    """Raises BadInput unless it is one statement that writes nothing. It is parsed, not run."""
    statements = connection.extract_statements(query)
    if len(statements) != 1:
        raise BadInput(f"Expected one SQL statement and found {len(statements)}.")
    # The parser's own text, in which it has replaced unusual spaces that the tokens would hide.
    body = list(itertools.dropwhile(_is_preamble, tokens(statements[0].query)))
    if not (body and body[0].word in _OPENINGS and _only_selects(connection, body)):
        raise BadInput(
            "Only queries that read are run (select, from, pivot, describe, summarize, show, "
            f"explain). {_REMEDY}"
        )
    for name, following in itertools.pairwise(body):
        if following.word == "(" and name.word in _refused(connection):
            raise BadInput(
                f"Only queries that read are run, and {name.word}() may do more. {_REMEDY}"
            )
    return statements[0]


def _is_preamble(token: Token) -> bool:
    return token.word in ("explain", "analyze", "analyse", ";")


def _only_selects(connection: duckdb.DuckDBPyConnection, body: list[Token]) -> bool:
    """In quotes, a word like `copy` still parses where it is a name, and not as a statement."""
    quoted = "".join(
        f'"{token.word}" '
        if token.word in _WRITING_WORDS
        else token.text + " " * (token.word != "$")
        for token in body
    )
    try:
        return all(found.type in _TYPES for found in connection.extract_statements(quoted))
    except duckdb.ParserException:
        return False


def _refused(connection: duckdb.DuckDBPyConnection) -> set[str]:
    """Asked once, since the list takes as long as a small query."""
    if not _refused_functions:
        query = "select function_name from duckdb_functions() where function_type like 'table%'"
        names = [name for (name,) in connection.sql(query).fetchall()]
        unknown = [name for name in names if not _READING_FUNCTIONS.fullmatch(name)]
        _refused_functions.update([*unknown, _BINDS_TEXT])
    return _refused_functions
