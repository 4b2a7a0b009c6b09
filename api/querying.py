"""The `sql` operation."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..warehouse.user_queries import asking
from .context import Context

if TYPE_CHECKING:
    import polars


def frame(context: Context, query: str, parameters: Mapping[str, Any]) -> "polars.DataFrame":
    with asking(context.layout, context.views.session, query, parameters) as asked:
        return asked.frame()
