"""Says what is wrong with a user's query, and names what was probably meant.

DuckDB's own suggestions come from every schema, the internal ones too, and some errors have none.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from difflib import get_close_matches

import duckdb

from .catalogue import descriptions
from .disks import says_full
from .errors import BadInput, Fault, TaskmillError, listed
from .layout import Layout
from .named_queries import named_queries
from .query import connect_now, unreadable

_HELP = "`taskmill sql` lists the views and named queries, and `--describe VIEW` a view's columns."
_NO_TABLE = re.compile(r'Table with name "?(.+?)"? does not exist')
_NO_COLUMN = re.compile(
    r'(?i)column(?: named)? "([^"]+)"'
    r"(?:$|\n| not found| does not exist| in \w+ list not found| must appear)"
)
_TO_INSTALL = re.compile(r"(?s)\s*Please try installing and loading.*")
_OF_A_FILE = re.compile("Could not read enough bytes|Invalid string encoding")
_INTERNAL_HINT = re.compile(r'\nDid you mean "(?:stored\.|pg_|sqlite_|__).*')

Columns = dict[str, dict[str, str]]  # by view, the type of each


def columns_of(layout: Layout, views: Collection[str]) -> Columns:
    with connect_now(layout, " ".join(views)) as connection:
        try:
            return {
                view: dict(row[:2] for row in connection.execute(f"describe {view}").fetchall())
                for view in views
            }
        except duckdb.Error as error:
            raise unreadable(layout, error) from error


def unknown_name(name: str) -> BadInput:
    hint = _nearest(name, [*named_queries(), *descriptions()])
    return BadInput(f"There is no view or named query {name!r}.{hint}\n{_HELP}")


def explained(layout: Layout, query: str, error: duckdb.Error) -> TaskmillError:
    """A Fault if it is the store that cannot be read."""
    message = str(error).strip()
    if any(f"{folder}/" in message for folder in (layout.tables, layout.generations)):
        return unreadable(layout, error)
    if isinstance(error, duckdb.IOException) and says_full(message):
        return Fault(message)
    if type(error) is duckdb.Error or _OF_A_FILE.search(message):  # as from a garbled page
        from .damage import find_damage

        if damage := find_damage(layout):
            return damage
    message = _TO_INSTALL.sub("\nExtensions are not loaded here. Use DuckDB's own tools.", message)
    words = set(re.findall(r"\w+", query.lower()))
    if isinstance(error, duckdb.ParserException):
        hint = '\nThe column "lambda" needs its double quotes.'
        return BadInput(message + hint * bool(re.search(r'(?i)(?<!")\blambda\b(?!.*:)', query)))
    if not isinstance(error, duckdb.BinderException | duckdb.CatalogException):
        return BadInput(message)
    try:
        used = columns_of(layout, words & descriptions().keys())
    except Fault as fault:
        return fault
    if table := _NO_TABLE.search(message):
        message = _no_table(table[1], query)
    elif (column := _NO_COLUMN.search(message)) and not _is_ungrouped(column, used):
        message = _no_column(layout, column[1].lower(), message, used)
    return BadInput(f"{_INTERNAL_HINT.sub('', message)}\n{_HELP}")


def _no_table(name: str, query: str) -> str:
    if (named := name.lower().replace("_", "-")) in named_queries():
        return f"{named!r} is a named query, not a view. Run it as `taskmill sql {named}`."
    own = re.findall(r"(?i)(\w+)\s+as\s+(?:not\s+)?(?:materialized\s+)?\(", query)
    return f'There is no view "{name}".{_nearest(name, [*descriptions(), *own])}'


def _is_ungrouped(column: re.Match[str], used: Columns) -> bool:
    """In HAVING, DuckDB says the same of a column that is not grouped and of one that is none."""
    return "must appear" in column[0] and any(column[1].lower() in own for own in used.values())


def _no_column(layout: Layout, name: str, message: str, used: Columns) -> str:
    first, _, rest = message.partition("\n")
    offered = re.findall(r'"(?:[^"]*\.)?([^".]+)"', rest.partition("\n")[0])
    others = [column for own in used.values() for column in own] + offered
    holders = []
    for view in (view for view, described in descriptions().items() if name in described):
        with suppress(Fault):  # a hint can do without a damaged view
            holders += [view] * (name in columns_of(layout, [view])[view])
    hint = _nearest(name, (column for column in others if column != name))
    hint += f' The views that have "{name}" are {listed(holders)}.' * bool(holders)
    return f"{first}\n{hint.strip()}" if hint else message


def _nearest(name: str, choices: Iterable[str]) -> str:
    found = get_close_matches(name.lower(), list(choices), n=1)
    return f' Did you mean "{found[0]}"?' if found else ""
