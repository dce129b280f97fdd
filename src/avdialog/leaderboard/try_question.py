"""One question of the Try it tab in Gradio's components: its media, text and answer fields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.components import Component
from pydantic import TypeAdapter

from avdialog.base.errors import InputError
from avdialog.leaderboard.playground import PlaygroundQuestion
from avdialog.leaderboard.reply_forms import (
    BoxForm,
    ChoiceForm,
    CountForm,
    DrawnBox,
    RankingForm,
    SpeechForm,
    TrackForm,
)
from avdialog.leaderboard.try_media import box_images, served_copy
from avdialog.leaderboard.try_result import paragraph
from avdialog.models.base import Attachment
from avdialog.web.server import read_static

STATIC = Path(__file__).with_name("static")
#: For events that only the tab's own components may start.
PRIVATE: Mapping[str, Any] = {"api_visibility": "private", "show_progress": "hidden"}
_MAX_BOXES, _MAX_LINES, _MAX_CHARS = 12, 20, 4000
_NOUNS = {"image": "Image", "audio": "Sound", "video": "Video"}
_BOXES = TypeAdapter(list[DrawnBox])

#: The value of each component when the visitor asks for a score.
Values = Mapping[Component, Any]


@dataclass(frozen=True)
class AnswerFields:
    """The components of one answer, and the function that makes a reply of their values."""

    components: Sequence[Component]
    reply: Callable[[Values], Any]


def text(html: str = "", **options: Any) -> gr.HTML:
    """Add HTML that has no script."""
    return gr.HTML(html, js_on_load=None, **options)


def add_question(question: PlaygroundQuestion) -> AnswerFields:
    """Add a question's components."""
    form = question.form
    drawn_on = isinstance(form, BoxForm | TrackForm)
    system = question.system and f"The model is first told: {question.system}"
    text(paragraph(system, "quiet") + paragraph(question.text))
    for kind in ("video", "audio") if drawn_on else _NOUNS:
        if media := [each for each in question.media if each.kind == kind]:
            _add_media(media, is_clock=isinstance(form, SpeechForm))
    match form:
        case None:
            return _typed(question, None)
        case SpeechForm():
            return _speech(form)
        case ChoiceForm():
            fields = _choice(form)
        case RankingForm():
            fields = _ranking(form)
        case CountForm():
            fields = _counts(form)
        case BoxForm():
            fields = _named_boxes(question, form)
        case TrackForm():
            fields = _track(question, form)
    with gr.Accordion("Or type a reply, as a model does", open=False):
        return _typed(question, fields)


def _add_media(media: Sequence[Attachment], *, is_clock: bool) -> None:
    with gr.Row():
        for number, each in enumerate(media):
            path = served_copy(each)
            options: dict[str, Any] = {
                "label": _NOUNS[each.kind] + (f" {number}" if len(media) > 1 else ""),
                "interactive": False,
                "buttons": [],
                "min_width": 260,
                "elem_classes": [f"try-{each.kind}", *(["try-clip"] if is_clock else [])],
            }
            if each.kind == "audio":
                # A waveform would show what has to be heard, such as the loudest of three tones.
                plain = gr.WaveformOptions(show_recording_waveform=False)
                gr.Audio(path, waveform_options=plain, **options)
            elif each.kind == "video":
                gr.Video(path, **options)
            else:
                gr.Image(path, **options)


def _typed(question: PlaygroundQuestion, instead: AnswerFields | None) -> AnswerFields:
    info = "Unless this is empty, it is scored in place of the answer above." if instead else None
    typed = gr.Textbox(
        label="Your reply", info=info, lines=2, max_length=_MAX_CHARS, interactive=True
    )
    guess = gr.Button("Fill in a random reply", size="sm")
    guess.click(lambda: question.guess, outputs=typed, **PRIVATE)

    def reply(values: Values) -> Any:
        if written := (values[typed] or "").strip():
            return written[:_MAX_CHARS]
        if instead is None:
            raise InputError("Type your reply first.")
        return instead.reply(values)

    return AnswerFields([typed, *(instead.components if instead else ())], reply)


def _choice(form: ChoiceForm) -> AnswerFields:
    options = list(form.options)
    if form.many:
        several = gr.CheckboxGroup(options, label="Your answer: one or more", interactive=True)
        return AnswerFields([several], lambda values: form.write(values[several]))
    one = gr.Radio(options, label="Your answer", interactive=True)
    return AnswerFields([one], lambda values: form.write([values[one]] if values[one] else []))


def _ranking(form: RankingForm) -> AnswerFields:
    chosen = gr.CheckboxGroup(
        list(range(form.candidates)),
        label="Your answer",
        info="Tick the numbers that match, the best one first. Tick none if none matches.",
        interactive=True,
    )
    return AnswerFields([chosen], lambda values: form.write(values[chosen]))


def _counts(form: CountForm) -> AnswerFields:
    text(paragraph("Your answer: how many there are of each kind."))
    with gr.Row():
        counts = [gr.Number(0, label=kind, min_width=110, interactive=True) for kind in form.kinds]
    return AnswerFields(counts, lambda values: form.write([values[each] for each in counts]))


def _canvas(question: PlaygroundQuestion, how: str, most: int) -> gr.HTML:
    """Add the question's images, on each of which up to `most` boxes can be drawn."""
    images = box_images(question.media)
    text(paragraph(how))
    return gr.HTML(
        [],
        html_template=read_static(STATIC, "try_boxes.html"),
        js_on_load=read_static(STATIC, "try_boxes.js"),
        images=list(images.values()),
        captions=list(images),
        most=most,
    )


def _named_boxes(question: PlaygroundQuestion, form: BoxForm) -> AnswerFields:
    how = "Your answer: drag a box around each thing, and then choose what it shows."
    canvas = _canvas(question, how, _MAX_BOXES)
    with gr.Row():
        kinds = [
            gr.Dropdown(
                form.kinds,
                value=None,
                label=f"Box {number} shows",
                filterable=False,
                interactive=True,
                visible=False,
            )
            for number in range(1, _MAX_BOXES + 1)
        ]

    def ask_kinds(boxes: list[DrawnBox]) -> list[dict[str, Any]]:
        shown, hidden = {"visible": True}, {"visible": False, "value": None}
        return [gr.update(**(shown if n < len(boxes) else hidden)) for n in range(_MAX_BOXES)]

    def reply(values: Values) -> str:
        return form.write(_BOXES.validate_python(values[canvas]), [values[k] for k in kinds])

    canvas.change(ask_kinds, canvas, kinds, **PRIVATE)
    return AnswerFields([canvas, *kinds], reply)


def _track(question: PlaygroundQuestion, form: TrackForm) -> AnswerFields:
    how = "Your answer: drag a box around it in each frame that shows it, and leave the others."
    canvas = _canvas(question, how, 1)
    return AnswerFields([canvas], lambda values: form.write(_BOXES.validate_python(values[canvas])))


def _speech(form: SpeechForm) -> AnswerFields:
    hold = gr.HTML(
        '<button type="button" class="try-hold">Hold while you would speak</button>',
        js_on_load=read_static(STATIC, "try_speech.js"),
    )
    how = (
        "Play the clip, and hold this button or the S key whenever you would speak. Nothing is "
        "recorded: each hold adds a line, in which you then type your words. To keep silent "
        "throughout, add no line."
    )
    text(paragraph(how, "quiet"))
    rows, lines = [], []
    for number in range(1, _MAX_LINES + 1):
        with gr.Row(visible=False) as row:
            times = [
                gr.Number(
                    label=f"Line {number} {name} (s)", step=0.01, min_width=120, interactive=True
                )
                for name in ("starts", "ends")
            ]
            words = gr.Textbox(
                label=f"Line {number} says",
                max_length=500,
                scale=3,
                min_width=240,
                interactive=True,
            )
        rows.append(row)
        lines.append([*times, words])
    with gr.Row():
        add = gr.Button("Add a line", size="md", min_width=120)
        remove = gr.Button("Remove the last line", size="md", min_width=120)
    used = gr.State(0)
    fields = [field for line in lines for field in line]

    def add_line(count: int, start: float | None = None, end: float | None = None) -> Any:
        if count == _MAX_LINES:
            gr.Warning(f"An answer can have {_MAX_LINES} lines. Remove one to add another.")
            return gr.skip()
        filled = dict(zip(lines[count], (start, end, ""), strict=True))
        return {used: count + 1, rows[count]: gr.Row(visible=True), **filled}

    def add_held(count: int, held: gr.EventData) -> Any:
        return add_line(count, round(held.start, 2), round(held.end, 2))

    def remove_line(count: int) -> Any:
        return {used: count - 1, rows[count - 1]: gr.Row(visible=False)} if count else gr.skip()

    # Each event waits for the one before it, so that no quick second hold is lost.
    in_turn: dict[str, Any] = {
        "trigger_mode": "multiple",
        "concurrency_id": "try-lines",
        "concurrency_limit": 1,
    }
    changes = (
        (hold.submit, add_held),
        (add.click, lambda count: add_line(count)),
        (remove.click, remove_line),
    )
    for event, change in changes:
        event(change, used, [used, *rows, *fields], **in_turn, **PRIVATE)

    def reply(values: Values) -> Any:
        return form.write([(values[a], values[b], values[c]) for a, b, c in lines[: values[used]]])

    return AnswerFields([used, *fields], reply)
