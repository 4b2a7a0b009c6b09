"""Altair charts as static SVG or PNG, drawn offline. Altair is imported only once one is drawn."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from ..warehouse.errors import BadInput
from ..warehouse.layout import publishing, require_makeable

WIDTH, HEIGHT = 620, 340
# Okabe and Ito's, which the colour-blind can tell apart.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MORE_COLOURS = ("#7b52ab", "#8c6d31", "#9bbb2f", "#b2182b", "#17a2b8", "#aaaaaa", "#003f6b")
_CONFIG = {
    "background": "white",
    "padding": 12,
    "view": {"continuousWidth": WIDTH, "continuousHeight": HEIGHT, "stroke": None},
    "axis": {"gridColor": "#eee", "labelFontSize": 11, "titleFontSize": 12, "tickCount": 8},
    "legend": {"labelFontSize": 12, "labelLimit": 320, "symbolOpacity": 1},
    "title": {"anchor": "start", "fontSize": 15, "subtitleColor": "#555", "offset": 12},
}


def rows(values: Sequence[dict[str, Any]]) -> Any:
    """A chart of these rows, with no mark yet."""
    import altair as alt

    return alt.Chart({"values": list(values)})


def palette(names: Sequence[str]) -> list[str]:
    return list(islice(cycle(_COLOURS + _MORE_COLOURS), len(names)))


def colour(field: str, names: Sequence[str]) -> Any:
    """One for each name, in that order."""
    import altair as alt

    return alt.Color(
        f"{field}:N", title=None, scale={"domain": list(names), "range": palette(names)}
    )


def svg(chart: Any, config: Mapping[str, Any] = _CONFIG) -> str:
    """With no script, and all text escaped, so a page can hold it as it is."""
    import vl_convert

    return vl_convert.vegalite_to_svg(chart.to_dict() | {"config": config}, allowed_base_urls=[])


def check_path(path: Path) -> None:
    if path.suffix.lower() not in (".svg", ".png") or path.is_dir():
        raise BadInput(f"A plot is an SVG or a PNG file. Name one such as plot.svg, not {path}.")
    require_makeable(path)


def save(chart: Any, path: Path) -> None:
    import vl_convert

    check_path(path)
    text = svg(chart)
    data = vl_convert.svg_to_png(text, scale=2) if path.suffix.lower() == ".png" else text.encode()
    with publishing(path) as draft:
        draft.write_bytes(data)
