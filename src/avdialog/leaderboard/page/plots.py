"""The leaderboard's plots, as Vega-Lite specifications, which `gr.Plot` draws."""

import json
import textwrap
from collections.abc import Sequence
from typing import Any

import gradio as gr
from gradio.components.plot import AltairPlotData

from avdialog.leaderboard.page.text import readable
from avdialog.leaderboard.view_types import Column, ComparedScore, Row, Table

Spec = dict[str, Any]

#: How many entries the plot of intervals shows.
PLOTTED = 20
#: How many points the plot of costs has room to name.
_NAMED = 8
#: Both can be read on a light and a dark page.
_BLUE, _GREY = "#3b82f6", "#747d8c"
#: The characters of a label that fit across a phone.
_LINE_LENGTH = 50


def plot(name: str) -> gr.Plot:
    return gr.Plot(
        label=name,
        show_label=False,
        container=False,
        visible=False,
        min_width=320,
        elem_classes="board-plot",
    )


def drawn(spec: Spec | None) -> dict[str, Any]:
    """Update a plot, which is hidden while there is nothing to draw."""
    if spec is None:
        return gr.update(visible=False)
    # Naming a kind of chart has Gradio fit it to the page, in the theme's colours.
    return gr.update(value=AltairPlotData(plot=json.dumps(spec), chart="scatter"), visible=True)


def interval_plot(table: Table, rows: Sequence[Row]) -> Spec | None:
    """Plot the best of some rows' scores and intervals, beside the chance level."""
    if not (ranked := _ranked(table, rows)):
        return None
    column = table.columns[0]
    points = [_point(row, column) for row in ranked]
    notes = ["Dot: the score. Line: its 95% interval."]
    band = None
    if column.chance is not None:
        band = column.chance, column.chance if column.chance_most is None else column.chance_most
        grey = f"the chance level, {column.chance_figure}"
        if column.chance_figure.startswith("≥"):  # a band up to 100 would pass all for chance
            band, grey = (column.chance, column.chance), f"chance earns at least {column.chance:g}"
        notes.append(f"Grey: {grey}.")
    if len(points) > PLOTTED:
        notes.append(f"The best {PLOTTED} of {len(points)} entries.")
    return _lines(points[:PLOTTED], column.heading, notes, column.scale, band)


def difference_plot(scores: Sequence[ComparedScore]) -> Spec | None:
    """Plot the differences that have an interval, and the unit of the first that has."""
    known = [each for each in scores if each.low is not None and each.difference is not None]
    points = [
        {"name": each.heading, "score": each.difference, "low": each.low, "high": each.high}
        for each in known
        if each.unit == known[0].unit
    ]
    if not points:
        return None
    notes = ["Dot: the difference. Line: its interval.", "Grey: no difference."]
    return _lines(points, "Second minus first", notes, known[0].unit, (0, 0))


def cost_plot(table: Table, rows: Sequence[Row]) -> Spec | None:
    """Plot some rows' scores against their stated costs."""
    priced = [row for row in _ranked(table, rows) if row.cost is not None]
    if len(priced) < 2:
        return None
    column = table.columns[0]
    points = [
        _point(row, column) | {"cost": row.cost, "short": _ending(row.label)} for row in priced
    ]
    notes = ["Dot: an entry. Line: its 95% interval."]
    y = {"type": "quantitative", "title": column.scale}
    layers: list[Spec] = [
        {"mark": _rule(_BLUE), "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}}},
        {"mark": _dot(), "encoding": {"y": y | {"field": "score"}}},
    ]
    if len(points) <= _NAMED:
        text = {"y": y | {"field": "score"}, "text": {"field": "short"}}
        layers.append({"mark": _text(dx=8), "encoding": text})
    x = {"field": "cost", "type": "quantitative", "title": "Cost that the submitter states ($)"}
    spec = _chart(points, f"{column.heading} against cost", notes, 380, layers)
    spec["encoding"] |= {"x": x}
    return spec


def _ranked(table: Table, rows: Sequence[Row]) -> list[Row]:
    """Return those of `rows` that have a rank, best first."""
    shown = {row.id for row in rows}
    return [row for row in table.rows if row.id in shown and row.rank is not None]


def _point(row: Row, column: Column) -> Spec:
    cell = row.cells[column.name]
    name = readable(f"{row.label} {cell.marks}".strip())
    return {"name": name, "score": cell.value, "low": cell.low, "high": cell.high}


def _ending(name: str) -> str:
    """Shorten a name to its end, where checkpoints of one model differ."""
    return readable(name if len(name) <= 20 else f"…{name[-19:]}")


def _lines(
    points: Sequence[Spec],
    title: str,
    notes: Sequence[str],
    axis: str,
    band: tuple[float, float] | None,
) -> Spec:
    """Draw each point on a line of its own, under its whole name, which a phone has room for."""
    placed, depth = [], 0
    for point in points:
        label = textwrap.wrap(point["name"], _LINE_LENGTH)
        middle = depth + 13 * len(label) + 12
        heights = {"top": depth + 4, "y": middle, "above": middle - 6, "below": middle + 6}
        placed.append(point | heights | {"label": label})
        depth = middle + 10
    x = {"type": "quantitative", "title": axis, "axis": {"tickCount": 5, "grid": False}}
    y = {"type": "quantitative", "axis": None, "scale": {"domain": [depth, 0], "nice": False}}
    line = {"y": y | {"field": "y"}}
    name = {"x": {"value": 4}, "y": y | {"field": "top"}, "text": {"field": "label"}}
    layers: list[Spec] = [
        {"mark": _rule(_GREY) | {"strokeWidth": 1, "opacity": 0.3}, "encoding": line},
        {
            "mark": _rule(_BLUE),
            "encoding": line | {"x": x | {"field": "low"}, "x2": {"field": "high"}},
        },
        {"mark": _dot(), "encoding": line | {"x": x | {"field": "score"}}},
        {"mark": _text(baseline="top", lineHeight=13), "encoding": name},
    ]
    if band is not None:
        # On each line alone, so that it crosses no name.
        span = {"x": x | {"datum": band[0]}, "x2": {"datum": band[1]}}
        span |= {"y": y | {"field": "above"}, "y2": {"field": "below"}}
        grey = {
            "type": "rect",
            "fill": _GREY,
            "fillOpacity": 0.3,
            "stroke": _GREY,
            "strokeWidth": 1,
        }
        layers.insert(0, {"mark": grey, "encoding": span})
    return _chart(placed, title, notes, depth + 75 + 15 * len(notes), layers)


def _chart(
    points: Sequence[Spec], title: str, notes: Sequence[str], height: int, layers: Sequence[Spec]
) -> Spec:
    heading = {"text": textwrap.wrap(title, _LINE_LENGTH - 6), "anchor": "start", "frame": "bounds"}
    tooltip = [{"field": "name"}, {"field": "score", "type": "quantitative", "format": ".2f"}]
    return {
        "title": heading | {"subtitle": list(notes), "subtitleColor": _GREY},
        "width": 600,
        "height": height,
        "data": {"values": list(points)},
        "encoding": {"tooltip": tooltip},
        "layer": list(layers),
        "background": "transparent",
        "view": {"stroke": None},
        "usermeta": {"embedOptions": {"renderer": "svg", "actions": False}},
    }


def _rule(colour: str) -> Spec:
    return {"type": "rule", "stroke": colour, "strokeWidth": 2}


def _dot() -> Spec:
    return {"type": "circle", "size": 70, "opacity": 1, "color": _BLUE, "strokeWidth": 0}


def _text(**options: Any) -> Spec:
    return {"type": "text", "align": "left", "color": _GREY, "strokeWidth": 0} | options
