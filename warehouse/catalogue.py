"""What the public views and their columns mean."""

import functools
import tomllib
from pathlib import Path

OWN = "_"  # in place of a column's name, for what one row of the view is
_LIKE = "_like"  # names a view whose descriptions hold here too
_VIEWS = Path(__file__).parent / "views"


@functools.cache
def descriptions() -> dict[str, dict[str, str]]:
    """For each view, the meaning of one row and of each column.

    A view gets all that it shares with others, also for columns that it lacks. So learn from DuckDB
    which columns there are, and look each up here.
    """
    common, own = written()
    return {
        view: common
        | own.get(texts.get(_LIKE, ""), {})
        | {name: text for name, text in texts.items() if name != _LIKE}
        for view, texts in own.items()
    }


def written() -> tuple[dict[str, str], dict[str, dict[str, str]]]:
    """The entries of `common.toml`, and each view's own, as they stand in the files."""
    files = {path.stem: tomllib.loads(path.read_text()) for path in sorted(_VIEWS.glob("*.toml"))}
    common = files.pop("common")
    return common, {view: texts for tables in files.values() for view, texts in tables.items()}
