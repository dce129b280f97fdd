"""The leaderboard as a Space. Its settings are in board.json, beside this file."""

from pathlib import Path

import gradio as gr

from avdialog.leaderboard import try_tab
from avdialog.leaderboard.page import benchmark_tab, overview_tab, submit_tab
from avdialog.leaderboard.page.address import follow_links
from avdialog.leaderboard.page.app import HEADING
from avdialog.leaderboard.page.site import Site
from avdialog.leaderboard.page.space import launch_space


def layout(site: Site) -> None:
    """Lay out the page. Add Gradio components of your own: `site.views` has every table."""
    gr.Markdown(HEADING)
    with gr.Tabs() as tabs:
        overview_tab.add_tab(site)
        for benchmark in site.views.benchmarks():
            benchmark_tab.add_tab(site, benchmark)
        submit_tab.add_tab(site)
        try_tab.add_tab(site.playgrounds)
    follow_links(tabs)


if __name__ == "__main__":
    launch_space(Path(__file__).parent, layout)
