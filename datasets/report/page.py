"""Puts the report together, and keeps it under its size."""

import base64
import hashlib
import re
import tempfile
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from duckdb import DuckDBPyConnection
from markupsafe import Markup

from ...warehouse.errors import BadInput
from ...warehouse.layout import Layout, publishing
from ...warehouse.query import Views, fetch
from ..pages import TEMPLATES
from .blocks import Spool
from .changes import changes, milestone
from .cleaning import Cleaner, moment, without_folders
from .listing import Detailed, make_lists, write_data
from .topics import TABLED_CHECKPOINTS, Topics

_ASSETS = Path(__file__).parent / "assets"
_LONGEST_TEXT = 1500
_SLACK = 500  # for the sentence that says which details the file holds


def write_page(
    layout: Layout,
    as_of: datetime,
    path: Path,
    max_bytes: int,
    *,
    sources: Iterable[str],
    is_validated: bool,
) -> None:
    """Of the store as it was at one moment, so that a writer cannot make its parts disagree.

    `sources` are those of the settings, which may not be stored if they could not be built.
    """
    with (
        Views(layout, as_of).session() as connection,
        tempfile.TemporaryFile("w+", encoding="ascii") as data,
    ):
        cleaner = _cleaner(connection, layout, sources)
        values = _overview(connection, layout, cleaner)
        values["is_validated"] = is_validated
        template = _template(cleaner)
        least = len(template.render(values, detailed=Detailed(), blocks=()).encode()) + _SLACK
        if least > max_bytes:
            raise BadInput(
                f"The report needs {-(-least // 10_000) / 100:g} MB for its first screen and its "
                "charts. Give a larger --max-mb."
            )
        counts = values["tallies"]["notable_tasks"], values["tallies"]["listed_tasks"]
        detailed = write_data(connection, Spool(data, max_bytes - least), cleaner, *counts)
        data.seek(0)
        with publishing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            blocks = map(Markup, data)
            file.writelines(template.generate(values, detailed=detailed, blocks=blocks))


def _overview(connection: DuckDBPyConnection, layout: Layout, cleaner: Cleaner) -> dict[str, Any]:
    since = milestone(connection)
    make_lists(connection, since and since.at)
    totals, counts, tallies = (
        fetch(connection, name)[0] for name in ("totals", "report/counts", "report/tallies")
    )
    checks = fetch(connection, "report/checks", validation=counts["validation"])
    validations = fetch(connection, "report/validations")
    before = since and Views(layout, since.at).fetch("report/counts")[0]
    topics = Topics(connection, cleaner)
    return {
        "written": datetime.now(UTC),
        "totals": totals,
        "counts": counts,
        "tallies": tallies,
        "gate": validations[-1] if validations else None,
        "checks": checks,
        "changes": since and before and changes(connection, since, before, checks),
        "runs": fetch(connection, "report/runs"),
        "findings": fetch(connection, "report/first_findings"),
        "tabled_checkpoints": topics.has_more_checkpoints and TABLED_CHECKPOINTS,
        "funnel": topics.funnel(totals, counts, tallies),
        "pool": topics.pool(),
        "difficulty": topics.difficulty(),
        "flywheel": topics.flywheel(),
        "compliance": topics.compliance(),
        "frontier": topics.frontier(),
        "behaviour": topics.behaviour(),
        "training": topics.training(),
        "history": topics.history(validations),
        "style": _asset("css"),
        "script": _asset("js"),
    }


def _cleaner(connection: DuckDBPyConnection, layout: Layout, sources: Iterable[str]) -> Cleaner:
    (private,) = fetch(connection, "report/private")
    places = {}
    for source in (*sources, *(private["sources"] or ())):
        if (folder := re.sub(r"^file://|@[^/]*$", "", source).rstrip("/")).startswith("/"):
            places[folder] = f"…/{Path(folder).name}"
    places |= {str(root): "<workspace>" for root in (layout.root.absolute(), layout.root.resolve())}
    places[str(layout.cache.resolve())] = "<workspace>/cache"
    return Cleaner(places, private["key_variables"] or ())


def _asset(suffix: str) -> Mapping[str, Markup]:
    """With its hash, by which the Content-Security-Policy lets it and nothing else run."""
    text = "".join(path.read_text("utf-8") for path in sorted(_ASSETS.glob(f"*.{suffix}")))
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": Markup(text), "hash": Markup(f"'sha256-{digest}'")}


def _template(cleaner: Cleaner) -> jinja2.Template:
    """Every plain string that it prints is cleaned, and then escaped."""

    @jinja2.pass_context  # or Jinja would call it once, as it compiles
    def clean(_: Any, value: Any) -> Any:
        is_plain = isinstance(value, str) and not isinstance(value, Markup)
        return cleaner.start(value, _LONGEST_TEXT) if is_plain else value

    def with_code(text: str) -> Markup:
        parts = clean(None, text).split("`")
        marked = (Markup("<code>%s</code>") % p if at % 2 else p for at, p in enumerate(parts))
        return Markup().join(marked) if len(parts) % 2 else Markup("`").join(parts)

    def address(*parts: str | None, **query: str) -> str:
        tail = urlencode({name: cleaner.start(value, 300) for name, value in query.items()})
        path = "/".join(quote(cleaner.text(part), safe="") for part in parts if part)
        return f"#/{path}{'?' * bool(tail)}{tail}"

    templates = TEMPLATES.overlay(finalize=clean, cache_size=50)
    templates.globals = {**TEMPLATES.globals, "address": address}
    templates.filters = TEMPLATES.filters | {
        "with_code": with_code,
        "without_folders": without_folders,
        "moment": moment,
        "n": lambda number: "–" if number is None else f"{number:,.10g}",  # noqa: RUF001
        "percent": lambda share: "–" if share is None else f"{share:.0%}",  # noqa: RUF001
        "words": lambda name: name.replace("_", " "),
    }
    return templates.get_template("report/page.html.jinja")
