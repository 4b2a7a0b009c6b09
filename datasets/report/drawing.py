"""The few shapes of chart that the report uses, each narrow enough for a phone."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..charts import colour, palette, rows, svg

_WIDTH, HEIGHT = 420, 190
_THINNEST, _THICKEST = 17, 40  # of a bar, with its gap
_FAINT = "#5d6878"  # the style sheet turns it light on a dark page
_STEPS = {"format": "d", "grid": False, "tickCount": 10}
_CONFIG = {
    "background": None,
    "aria": False,
    "padding": 4,
    "view": {"stroke": None},
    "legend": {"disable": True},
    "text": {"fontSize": 11, "color": _FAINT},
    "axis": {
        "labelColor": _FAINT,
        "titleColor": _FAINT,
        "gridColor": "#e1e5eb",
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "domain": False,
        "ticks": False,
        "labelPadding": 6,
        "tickCount": 5,
        "labelLimit": 175,
    },
}


@dataclass(frozen=True)
class Figure:
    title: str
    note: str
    svg: str
    legend: Sequence[tuple[str, str]]  # which is in the page, where it can wrap


def figure(title: str, note: str, chart: Any, names: Sequence[str] = ()) -> Figure:
    fitted = chart.properties(width=_WIDTH, autosize={"type": "fit-x", "contains": "padding"})
    return Figure(title, note, svg(fitted, _CONFIG), list(zip(names, palette(names), strict=True)))


def in_order(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))


def _axis(format: str, top: float) -> dict[str, Any]:
    """A count has no tick between two whole numbers."""
    return {"format": format, "tickCount": max(1, min(4, int(top))) if format == ",d" else 4}


def bars(
    found: Sequence[tuple[str, str, float]],
    series: Sequence[str],
    format: str = ",d",
    *,
    side_by_side: bool = False,
    show: Callable[[float], str] | None = "{:,.0f}".format,
) -> Any:
    """Lying bars of (name, series, value). They are stacked unless `side_by_side`."""
    import altair as alt

    names, ends, data = in_order(name for name, _, _ in found), {}, []
    for name, kind, value in sorted(found, key=lambda row: series.index(row[1])):
        bar = (name, kind if side_by_side else "")
        start = ends.get(bar, 0)
        ends[bar] = start + value
        data.append({"name": name, "series": kind, "start": start, "end": start + value})
    top = 1 if "%" in format else max(1, *ends.values())
    scale = {"domain": [0, top * (1.12 if show else 1)], "nice": False}
    axis = _axis(format, top)
    x = alt.X("end:Q", title=None, scale=scale, axis=axis)
    y = alt.Y("name:N", title=None, scale={"domain": names, "paddingInner": 0.25})
    offset = alt.YOffset("series:N", scale={"domain": list(series)})
    place = {"yOffset": offset} if side_by_side else {}
    chart = rows(data).mark_bar().encode(x, y, colour("series", series), x2="start:Q", **place)
    if show:
        labels = [{"name": n, "series": s, "end": v, "text": show(v)} for (n, s), v in ends.items()]
        chart += rows(labels).mark_text(align="left", dx=4).encode(x, y, text="text:N", **place)
    count = len(names) * (len(series) if side_by_side else 1)
    return chart.properties(height=max(count * _THINNEST, min(count * _THICKEST, HEIGHT)))


def columns(found: Sequence[tuple[str, float]], title: str) -> Any:
    import altair as alt

    names, top = [name for name, _ in found], max(1, *(value for _, value in found))
    x = alt.X("name:N", title=title, scale={"domain": names}, axis={"labelAngle": 0})
    y = alt.Y("value:Q", title=None, axis=_axis(",d", top), scale={"domain": [0, 1.1 * top]})
    base = rows([{"name": name, "value": value} for name, value in found]).encode(x, y)
    labels = base.mark_text(dy=-7).encode(alt.Text("value:Q", format=",d"))
    return (base.mark_bar(color=palette([""])[0]) + labels).properties(height=HEIGHT)


def lines(
    found: Sequence[tuple[int, str, float]],
    series: Sequence[str],
    title: str,
    format: str = ",d",
    *,
    zero: bool = True,
    ringed: Sequence[tuple[int, float]] = (),
) -> Any:
    """Of (whole number, series, value), with a red ring at each of `ringed`."""
    import altair as alt

    low, high = min(at for at, _, _ in found), max(at for at, _, _ in found)
    ticks = list(range(low, high + 1, 1 + (high - low) // 8))
    scale = {"domain": [low - 0.3, high + 0.3], "nice": False, "zero": False}
    x = alt.X("at:Q", title=title, scale=scale, axis={"values": ticks, **_STEPS})
    top = max(value for _, _, value in found)
    y = alt.Y(
        "value:Q",
        title=None,
        scale={"domain": [0, 1]} if zero and not top else {"zero": zero},
        axis=_axis(format, top),
    )
    data = rows([{"at": at, "series": name, "value": value} for at, name, value in found])
    dots = {"size": 45} if len(found) <= 40 * len(series) else False
    chart = data.mark_line(point=dots).encode(x, y, colour("series", series))
    if ringed:
        rings = rows([{"at": at, "value": value} for at, value in ringed])
        chart += rings.mark_point(color="#cf3b3b", size=110).encode(x, y)
    return chart.properties(height=HEIGHT)


def areas(found: Sequence[tuple[int, str, float]], series: Sequence[str]) -> Any:
    """Stacked steps of (milliseconds since 1970, series, value)."""
    import altair as alt

    first, last = found[0][0], found[-1][0]
    margin = max(30_000, (last - first) // 25)
    before = [(first - margin, name, 0) for name in series]
    after = [(last + margin, name, value) for at, name, value in found if at == last]
    data = [
        {"at": at, "series": name, "place": series.index(name), "value": value}
        for at, name, value in (*before, *found, *after)
    ]
    hours = (last - first) / 3_600_000
    format = "%H:%M:%S" if hours < 0.1 else "%H:%M" if hours < 24 else "%b %d %Hh"
    axis = {"format": "%b %d" if hours > 120 else format, "grid": False, "labelOverlap": True}
    x = alt.X("at:T", title="UTC", scale={"type": "utc"}, axis=axis)
    y = alt.Y("value:Q", title=None, axis=_axis(",d", max(value for _, _, value in found)))
    chart = rows(data).mark_area(interpolate="step-after")
    chart = chart.encode(x, y, colour("series", series), order="place:Q")
    return chart.properties(height=HEIGHT)
