"""The leaderboard's Try it tab, on which a visitor answers public items and gets the real score."""

import traceback
from typing import Any, NamedTuple

import gradio as gr

from avdialog.base.errors import InputError
from avdialog.base.progress import print_status
from avdialog.benchmarks.registry import listed_benchmarks
from avdialog.leaderboard.playground import Playground, PlaygroundCache
from avdialog.leaderboard.try_question import PRIVATE, STATIC, Values, add_question, text
from avdialog.leaderboard.try_result import heading, paragraph, result_html
from avdialog.reports.legend import describe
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
#: Making an item takes a while, so it has workers of its own, and tables do not wait for it.
_WORKERS: dict[str, Any] = {"concurrency_id": "try", "concurrency_limit": 4}
_SET_URL = "(query) => { if (query) history.replaceState(null, '', query); }"


class _Place(NamedTuple):
    """The round that a visitor is at. It has no task if its benchmark cannot be opened."""

    benchmark: str
    task: str = ""
    number: int = 0


def add_tab(playgrounds: PlaygroundCache) -> gr.Tab:
    """Add the tab to the enclosing `gr.Tabs`. Its URL is `?tab=try&benchmark=B&task=T&item=N`."""
    titles = {each.name: each.title for each in listed_benchmarks() if each.open_suite}
    style = f"<style>{read_static(STATIC, 'try.css')}</style>"
    with gr.Tab("Try it", id="try") as tab, gr.Column(elem_id="try"):
        text(heading("Try it yourself", 2) + paragraph(_INTRODUCTION), head=style)
        with gr.Row():
            names = [(title, name) for name, title in titles.items()]
            benchmark = gr.Dropdown(names, label="Benchmark", filterable=False, min_width=280)
            task = gr.Dropdown([], label="Task", filterable=False, min_width=280)
        with gr.Row():
            previous = gr.Button("Previous item", size="md", min_width=120)
            following = gr.Button("Next item", size="md", min_width=120)
        place, query = gr.State(None), gr.Textbox(visible=False)

        @gr.render(inputs=place, triggers=[place.change], **_WORKERS)
        def show(at: _Place) -> None:
            if not at.task:
                text(paragraph(_CANNOT_OPEN, "problem"))
                return
            try:
                _add_round(playgrounds.of(at.benchmark), at)
            except Exception as error:
                _log(error)
                text(paragraph(_CANNOT_SHOW, "problem"))

    def go(name: str, wanted: str = "", number: int = 0) -> tuple[Any, ...]:
        """Return the outputs that move to a round. An unknown name gives way to the first."""
        name = name if name in titles else next(iter(titles))
        try:
            playground = playgrounds.of(name)
        except Exception as error:
            _log(error)
            return _Place(name), name, gr.Dropdown([], value=None), f"?tab=try&benchmark={name}"
        rounds = playground.rounds
        wanted = wanted if wanted in rounds else next(iter(rounds))
        at = _Place(name, wanted, number % len(rounds[wanted]))
        choices = [(describe(playground.benchmark, each).heading, each) for each in rounds]
        url = f"?tab=try&benchmark={name}&task={wanted}&item={at.number + 1}"
        return at, name, gr.Dropdown(choices, value=wanted), url

    def open_tab(at: _Place | None, request: gr.Request) -> Any:
        if at:
            return go(*at)
        asked = dict(request.query_params)
        item = asked.get("item", "")[:9]
        number = int(item) - 1 if item.isdecimal() else 0
        return go(asked.get("benchmark", ""), asked.get("task", ""), number)

    def load(at: _Place | None, request: gr.Request) -> Any:
        wanted = dict(request.query_params).get("tab") == "try"
        return open_tab(at, request) if wanted else gr.skip()

    # A list also reports an input when it loses the focus, which must not clear an answer.
    def choose_benchmark(at: _Place | None, name: str) -> Any:
        return gr.skip() if at and at.task and at.benchmark == name else go(name)

    def choose_task(at: _Place | None, name: str) -> Any:
        return go(at.benchmark, name) if at and at.task != name else gr.skip()

    def step(at: _Place | None, by: int) -> Any:
        return go(at.benchmark, at.task, at.number + by) if at else gr.skip()

    page = gr.context.Context.root_block
    assert page is not None
    moves: list[tuple[Any, Any, list[Any]]] = [
        (page.load, load, []),
        (tab.select, open_tab, []),
        (benchmark.input, choose_benchmark, [benchmark]),
        (task.input, choose_task, [task]),
        (previous.click, lambda at: step(at, -1), []),
        (following.click, lambda at: step(at, 1), []),
    ]
    for event, move, inputs in moves:
        moved = event(
            move,
            [place, *inputs],
            [place, benchmark, task, query],
            api_visibility="private",
            show_progress_on=task,
            trigger_mode="always_last",
            **_WORKERS,
        )
        moved.success(None, query, js=_SET_URL, **PRIVATE)
    return tab


def _add_round(playground: Playground, at: _Place) -> None:
    """Add a round's questions, and the button that scores them."""
    benchmark, questions = playground.benchmark, playground.questions(at.task, at.number)
    info = describe(benchmark, at.task)
    position = f"Item {at.number + 1} of {len(playground.rounds[at.task])}."
    absent = [
        f"{describe(benchmark, name).heading} cannot be tried, since {why}."
        for name, why in playground.left_out.items()
    ]
    text(
        paragraph(" ".join([f"The items are from {playground.description}.", *absent]), "quiet")
        + heading(info.heading)
        + paragraph(f"{info.description.rstrip('.')}. {position}")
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
            scored = playground.mark(at.task, at.number, replies)
            return result_html(benchmark, at.task, questions, replies, scored)
        except Exception as error:
            _log(error)
            return paragraph(_CANNOT_SCORE, "problem")

    fields = {component for answer in answers for component in answer.components}
    send.click(score, fields, result, scroll_to_output=True, api_visibility="private", **_WORKERS)


def _log(error: Exception) -> None:
    """Tell the owner what a visitor is spared: paths, packages and tracebacks."""
    is_explained = isinstance(error, InputError)
    print_status(f"warning: Try it: {error if is_explained else traceback.format_exc()}")
