"""The leaderboard's Try it tab, on which a visitor answers public items and gets the real score."""

import traceback
from functools import partial
from typing import Any
from weakref import WeakSet

import gradio as gr
from gradio.blocks import Block, BlocksConfig
from gradio.context import get_blocks_context

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.benchmarks.registry import listed_benchmarks
from avdialog.leaderboard.page.address import (
    Section,
    Updates,
    address_script,
    connect,
    event_options,
    offer,
)
from avdialog.leaderboard.page.site import QUEUES
from avdialog.leaderboard.playground import Playground, PlaygroundCache
from avdialog.leaderboard.try_question import STATIC, Values, add_question, text
from avdialog.leaderboard.try_result import heading, paragraph, result_html
from avdialog.reports.legend import describe, sentence
from avdialog.web.server import read_static

_INTRODUCTION = (
    "Answer an item as a model has to, and see what the real scorer makes of it. The items are "
    "public ones, and your answers are not stored. An item may take a minute to appear, if "
    "nobody has asked for it before."
)
_CANNOT_SHOW = "This item cannot be shown. Try another. The board's owner can see why in its log."
_CANNOT_OPEN = (
    "This benchmark's items cannot be shown on this board. Its owner can see why in its log."
)
_CANNOT_SCORE = "Your answer could not be scored. The board's owner can see why in its log."
_WORKERS: dict[str, Any] = {"concurrency_id": "try", "concurrency_limit": QUEUES["try"]}
#: The visitors whose latest round is in the second position of its container.
_SHIFTED: WeakSet[BlocksConfig] = WeakSet()


def add_tab(playgrounds: PlaygroundCache) -> gr.Tab:
    """Add the tab to the enclosing `gr.Tabs`. Its URL is `?tab=try&benchmark=B&task=T&item=N`."""
    titles = {each.name: each.title for each in listed_benchmarks() if each.open_suite}
    style = f"<style>{read_static(STATIC, 'try.css')}</style>"
    tab = gr.Tab("Try it", id="try")
    with tab, gr.Column(elem_id="try"):
        text(heading("Try it yourself", 2) + paragraph(_INTRODUCTION), head=style)
        with gr.Row(elem_classes=["board-controls"]):
            names = [(title.partition(":")[0], name) for name, title in titles.items()]
            controls = {
                "benchmark": gr.Dropdown(names, label="Benchmark", filterable=False, scale=2),
                "task": gr.Dropdown([], label="Task", filterable=False, scale=4, min_width=340),
                "item": gr.Dropdown([], label="Item", filterable=False, min_width=100),
            }
        following = gr.Button("Next item", size="md")
        # Not a `gr.State`, for which every open page would hold a connection.
        place = gr.Textbox(visible="hidden")

        def show(written: str) -> None:
            name, _, rest = (written or "").partition(" ")
            with _fresh_column():
                if name in titles:
                    _add_place(playgrounds, name, *rest.partition(" ")[::2])

        gr.render(inputs=place, triggers=[place.change], **_WORKERS)(show)

    def go(benchmark: str, task: str, item: str, step: int = 0) -> Updates:
        """Move to a round, which is drawn only if it is another. What is unknown is the first."""
        name = benchmark if benchmark in titles else next(iter(titles))
        try:
            playground = playgrounds.of(name)
        except Exception as error:
            _log(error)
            empty = gr.update(choices=[], value=None)
            return {place: name, controls["task"]: empty, controls["item"]: dict(empty)}
        rounds = playground.rounds
        chosen = task if task in rounds else next(iter(rounds))
        items = [str(number) for number in range(1, len(rounds[chosen]) + 1)]
        number = (items.index(item) + step) % len(items) if chosen == task and item in items else 0
        tasks = [(describe(playground.benchmark, each).heading, each) for each in rounds]
        return {
            place: f"{name} {chosen} {number}",
            controls["task"]: offer(tasks, chosen, task),
            controls["item"]: offer([(each, each) for each in items], items[number], item),
        }

    lists, outputs = list(controls.values()), [place, controls["task"], controls["item"]]
    connect(tab, Section(go, controls, outputs, "try"))
    following.click(partial(go, step=1), lists, outputs, **event_options("try"))
    place.change(None, lists, js=address_script("try", list(controls)), api_visibility="private")
    return tab


def _fresh_column() -> gr.Column:
    """Forget a visitor's last round, and return a column that shares nothing with it.

    Gradio 6.34 keeps every component that it has rendered, and its page reuses one that stays in
    its position, with its old options and script. So rounds take two positions in turn.
    """
    session = get_blocks_context()
    assert session is not None
    for key in [key for key, block in session.blocks.items() if block.rendered_in]:
        del session.blocks[key]
    _SHIFTED.symmetric_difference_update([session])
    if session in _SHIFTED:
        text(visible=False)
    return gr.Column()


def _add_place(playgrounds: PlaygroundCache, name: str, task: str, number: str) -> None:
    """Add a round, or say that it cannot be shown. There is no task if the benchmark failed."""
    if not task:
        text(paragraph(_CANNOT_OPEN, "problem"))
        return
    try:
        _add_round(playgrounds.of(name), task, int(number))
    except Exception as error:
        _log(error)
        text(paragraph(_CANNOT_SHOW, "problem"))


def _add_round(playground: Playground, task: str, place: int) -> None:
    """Add a round's questions, and the button that scores them."""
    benchmark, questions = playground.benchmark, playground.questions(task, place)
    # Rendered first, so that a failure is told at the top, and not below half a question.
    for media in (each for question in questions for each in question.media):
        media.file.read()
    info = describe(benchmark, task)
    position = f"Item {place + 1} of {len(playground.rounds[task])}."
    absent = [
        f"{describe(benchmark, name).heading} cannot be tried, since {why}."
        for name, why in playground.left_out.items()
    ]
    source = f"{benchmark.description} The items are from {playground.description}."
    text(
        paragraph(" ".join([source, *absent]), "quiet")
        + heading(info.heading)
        + paragraph(f"{sentence(info.description)} {position}")
    )
    answers = []
    for number, question in enumerate(questions, 1):
        if len(questions) > 1:
            text(heading(f"Question {number} of {len(questions)}", 4))
        answers.append(add_question(question))
    send = gr.Button("Score my answer", variant="primary")
    # Gradio scrolls to the result before it is there, so it needs a height to bring into view.
    result = text(elem_id="try-result", min_height=200)

    def score(values: Values) -> str:
        replies = []
        try:
            for number, answer in enumerate(answers, 1):
                try:
                    replies.append(answer.reply(values))
                except InputError as error:
                    which = f"Question {number}: " if len(answers) > 1 else ""
                    return paragraph(f"{which}{error.problem}", "problem")
            scored = playground.mark(task, place, replies)
            return result_html(benchmark, task, questions, replies, scored)
        except Exception as error:
            _log(error)
            return paragraph(_CANNOT_SCORE, "problem")

    fields: set[Block] = {component for answer in answers for component in answer.components}
    send.click(score, fields, result, scroll_to_output=True, api_visibility="private", **_WORKERS)


def _log(error: Exception) -> None:
    """Tell the owner what a visitor is spared: paths, packages and tracebacks."""
    is_explained = isinstance(error, InputError)
    print_status(f"warning: Try it: {error if is_explained else traceback.format_exc()}")
