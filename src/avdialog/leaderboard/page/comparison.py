"""The part of a benchmark's tab that compares two entries, from any of its tables."""

from collections.abc import Sequence

import gradio as gr

from avdialog.leaderboard.page import plots, tables
from avdialog.leaderboard.page.address import Section, Updates, offer
from avdialog.leaderboard.page.site import Site, visitor_message
from avdialog.leaderboard.page.text import bullets, markdown, paragraphs, plain
from avdialog.leaderboard.view_types import MAIN, ComparedScore, ComparisonView

_HEADERS = ["Score", "Second minus first", "First", "Second", "Which is better"]
_LEGEND = (
    "Under each difference is its interval, and blue marks one that shows a better entry. – is a "
    "missing figure, and its row says why."
)


def add_section(site: Site, benchmark: str) -> list[Section]:
    with gr.Column(visible=False) as comparing:
        markdown(
            "### Compare two entries\nChoose two of any table. They are compared item by item."
        )
        with gr.Row(elem_classes="board-controls"):
            first, second = (
                gr.Dropdown([], label=label, min_width=300) for label in ("First", "Second")
            )
        summary = markdown()
        scores = tables.dataframe("Comparison", "scores", "compared")
        notes = markdown(quiet=True)
        differences = plots.plot("Differences")

    def list_entries(**pair: str) -> Updates:
        choices = []
        for hit in site.views.search("", benchmark):
            where = "" if hit.table.id == MAIN else f" · {hit.table.title}"
            choices.append((hit.row.label + where, hit.row.id))
        known = {entry for _, entry in choices}
        return {comparing: gr.update(visible=len(choices) > 1)} | {
            control: offer(choices, wanted if wanted in known else "", wanted)
            for control, wanted in zip((first, second), pair.values(), strict=True)
        }

    def show(**pair: str) -> Updates:
        hidden: Updates = {scores: gr.update(visible=False), differences: plots.drawn(None)}
        if not all(pair.values()):
            return hidden | {summary: "", notes: ""}
        try:
            compared = site.views.compare(pair["first"], pair["second"])
        except Exception as error:
            return hidden | {summary: plain(visitor_message(error)), notes: ""}
        return {
            summary: _summary(compared),
            scores: tables.filled(_HEADERS, map(_cells, compared.scores)),
            notes: bullets([_LEGEND, *compared.notes]),
            differences: plots.drawn(plots.difference_plot(compared.scores)),
        }

    controls = {"first": first, "second": second}
    return [
        Section(list_entries, controls, [comparing, first, second], on_input=False),
        Section(
            show,
            controls,
            [summary, scores, notes, differences],
            queue="compare",
            progress_on=second,
        ),
    ]


def _summary(compared: ComparisonView) -> str:
    return paragraphs(
        f"First: **{plain(compared.first)}**  \nSecond: **{plain(compared.second)}**",
        "They differ in these ways:" if compared.differences else "",
        bullets(compared.differences),
        plain(compared.caution),
        plain(outcome(compared.scores)),
    )


def outcome(scores: Sequence[ComparedScore]) -> str:
    """Say where each entry is better, since on a phone the table's last column is out of view."""
    wins = {
        side: "; ".join(score.heading for score in scores if score.better == side)
        for side in ("first", "second")
    }
    sentences = [f"The {side} is better in: {names}." for side, names in wins.items() if names]
    return " ".join(sentences) or "No score shows that either is better."


def _cells(score: ComparedScore) -> list[str | tables.Styled]:
    difference = tables.figure(score.difference, score.decimals, signed=True)
    interval = tables.interval(score.low, score.high, score.decimals, signed=True)
    return [
        tables.heading(score),
        tables.number(difference, interval, ranked=score.better is not None),
        *(tables.number(tables.figure(n, score.decimals)) for n in (score.first, score.second)),
        score.verdict,
    ]
