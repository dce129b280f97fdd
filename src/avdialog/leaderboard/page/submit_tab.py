"""The Submit tab: how to make an entry, and its upload."""

from typing import Any

import gradio as gr

from avdialog.base.errors import InputError
from avdialog.leaderboard.page.address import Updates, connect, event_options, link
from avdialog.leaderboard.page.site import Site, visitor_message
from avdialog.leaderboard.page.text import code, markdown, paragraphs, plain, short_title
from avdialog.leaderboard.view_types import MAIN, Found

_INSTRUCTIONS = paragraphs(
    "## Submit a run",
    "Run a benchmark with the command in its tab. Then write the run as one file, and upload that:",
    code("avdialog submit RUN --to FOLDER"),
    "If your model speaks, add `--with-audio`. The file is then a .zip with the replies' speech. "
    "Without it, the entry loses its speech scores when the board's owner judges it again.",
    "The file holds replies and your judge's verdicts. The board scores the replies against its "
    "own references, and takes no score from the file. You cannot replace or remove an entry.",
)


def add_tab(site: Site) -> None:
    with gr.Tab("Submit", id="submit") as tab, gr.Column(elem_classes="board-narrow"):
        markdown(_INSTRUCTIONS)
        taken = ", ".join(short_title(each) for each in site.views.benchmarks())
        markdown(plain(f"This board takes: {taken}. {site.uploads.limits()}"), quiet=True)
        if site.uploads.access == "sign-in":
            gr.LoginButton(icon=None, size="md")
        sender, outcomes = markdown(), markdown(elem_id="outcomes")
        files = gr.File(
            label="Submission files (.json or .zip)",
            file_count="multiple",
            visible=False,
            height=170,
        )

    def admit(request: gr.Request) -> Updates:
        assert request.request is not None
        try:
            user = site.uploads.sender(request.request)
        except InputError as error:
            return {sender: plain(visitor_message(error)), files: gr.update(visible=False)}
        who = f"Your entries are listed as by **{plain(user)}**." if user else ""
        return {sender: who, files: gr.update(visible=True)}

    def submit(uploaded: list[dict[str, Any]] | None) -> tuple[None, str]:
        return None, paragraphs(*(_submit(site, each) for each in uploaded or ()))

    connect(tab)
    tab.select(admit, None, [sender, files], **event_options("view"))
    files.upload(submit, files, [files, outcomes], **event_options("submit"))


def _submit(site: Site, file: dict[str, Any]) -> str:
    name = plain(str(file.get("orig_name") or "The file"))
    try:
        entry = site.submit(file.get("path"))
    except Exception as error:
        return f"> **{name} was not added.** {plain(visitor_message(error))}"
    return f"> **{name} is on the board.** {_whereabouts(entry)}"


def _whereabouts(entry: Found) -> str:
    table = "" if entry.table.id == MAIN else entry.table.id
    url = link(entry.benchmark, conditions=table, search=entry.row.name)
    row = entry.row
    rank = f"Its rank is {row.rank_text}." if row.rank else f"No rank. {row.why_unranked}"
    return f"[See {plain(row.label)}]({url}). {plain(f'Its table: {entry.table.title}. {rank}')}"
