"""`--where`: turns a user's SQL into the ids that it chooses."""

import re

import duckdb

from ...warehouse.errors import BadInput, Refused
from ...warehouse.query import named_query
from ...warehouse.read_only import check_reading
from .manifest import Chosen

_QUERY = re.compile(r"(?is)(\s|--[^\n]*\n|/\*.*?\*/)*(select|from|with|values|table)\b")
_PROMPT = ("task_id", "overlay_id", "effort")
_SCOPES = {"task": _PROMPT[:1], "prompt": _PROMPT, "rollout": ("rollout_id",)}
_HELP = (
    "--where takes a condition on the columns of `tasks` or `graded_rollouts`, or one query that "
    "gives task_id, overlay_id, group_id or rollout_id. `taskmill sql` lists the views and columns."
)


def choose(connection: duckdb.DuckDBPyConnection, where: str) -> Chosen:
    """The connection has a plan's prompts and attempts."""
    connection.execute(named_query("export_scopes"))
    try:
        given = _relation(connection, where)
        names = [name.lower() for name in given.columns]
        by = [name for name in ("rollout_id", "group_id") if name in names][:1]
        by = by or [name for name in _PROMPT if name in names]
        if by in ([], ["effort"]):
            raise BadInput(f"The query of --where gives no ids, only {', '.join(names)}. {_HELP}")
        given.project(", ".join(f"{name}::varchar as {name}" for name in by)).create("plan.given")
    except duckdb.Error as error:
        raise BadInput(f"--where: {error}\n{_HELP}") from None
    is_same = " and ".join(f"own.{name} is not distinct from given.{name}" for name in by)

    def matching(scope: str, key: str) -> tuple[str, ...]:
        query = f"select distinct {key} from plan.{scope} own semi join plan.given on {is_same}"
        return tuple(found for (found,) in connection.sql(f"{query} order by 1").fetchall())

    if by[0] in _PROMPT:
        parts = ", ".join(f"coalesce({n}, '')" for n in _PROMPT[: _PROMPT.index(by[-1]) + 1])
        chosen = Chosen(matching("prompt_scope", f"concat_ws('/', {parts})"))
    else:
        attempted = "concat_ws('/', task_id, coalesce(overlay_id, ''), effort)"
        chosen = Chosen(matching("attempts", attempted), matching("attempts", "rollout_id"))
    if not chosen.prompts:
        ((count,),) = connection.sql("select count(*) from plan.given").fetchall()
        raise Refused(
            f"Nothing was exported, because --where gives {count} rows"
            + (", and none is of an admitted task in the `train` split." if count else ".")
        )
    return chosen


def _relation(connection: duckdb.DuckDBPyConnection, where: str) -> duckdb.DuckDBPyRelation:
    """A condition is put to the coarsest scope that has all its columns."""
    if not where.strip():
        raise BadInput(f"--where is empty. {_HELP}")
    if _QUERY.match(where):
        return connection.sql(check_reading(connection, where).query)
    condition = re.sub(r"(?i)^\s*where\b|[;\s]+$", "", where)
    try:
        expression = duckdb.SQLExpression(condition)
        check_reading(connection, f"select {condition}")
    except duckdb.Error as error:
        raise BadInput(f"--where is neither a condition nor a query: {error}\n{_HELP}") from None
    for name, columns in _SCOPES.items():
        try:
            return connection.sql(f"from plan.{name}_scope").filter(expression).select(*columns)
        except duckdb.BinderException:
            if name == "rollout":
                raise
    raise AssertionError


def without_local_paths(where: str) -> str:
    """For the manifest and the card, which are made to be shared."""
    return re.sub(r"""(['"])(?:~|file://)?/[^'"\n]*/([^'"/\n]+)\1""", r"\1.../\2\1", where)
