"""The HTML in which the Try it tab shows a score. Every text in it is escaped."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape

from avdialog.benchmarks.base import Benchmark
from avdialog.benchmarks.views import MediaHighlight, TimelineSpan, TimelineView
from avdialog.leaderboard.playground import PlaygroundQuestion, ScoredRound
from avdialog.leaderboard.reply_forms import SpeechForm
from avdialog.leaderboard.try_media import box_images
from avdialog.reports.legend import describe, sentence

_OUTCOMES = {
    "right": "Right",
    "partly": "Partly right",
    "wrong": "Wrong",
    "unanswered": "No answer could be read in your reply, which counts as wrong",
}
_LANES = {"slots": "What was wanted", "model": "You", "user": "The user"}
_MARKS = {"good": "right", "partly": "partly right", "bad": "wrong", "plain": "not scored"}
#: The scorer's terms for what became of a stretch of a stream.
_REMARKS = {
    "kept": "you kept silent",
    "broken": "you spoke",
    "response": "your answer",
    "follow-up": "more of the same answer",
    "violation": "said where silence was wanted",
    "stray": "said where no answer was wanted",
}


def paragraph(text: str, kind: str = "text") -> str:
    """Return text as a paragraph: plain `text`, `quiet`, or a `problem`."""
    role = ' role="alert"' if kind == "problem" else ""
    return f'<p class="try-text try-{kind}"{role}>{escape(text)}</p>' if text else ""


def heading(text: str, level: int = 3) -> str:
    return f"<h{level}>{escape(text)}</h{level}>"


def result_html(
    benchmark: Benchmark,
    task: str,
    questions: Sequence[PlaygroundQuestion],
    replies: Sequence[object],
    scored: ScoredRound,
) -> str:
    """Return a round's score with its scale, and each reply beside the right one."""
    info, result = describe(benchmark, task), scored.result
    score = result.score.value if result.score else scored.views[0].score
    if score is None and scored.views[0].outcome == "untested":
        why = "An item that does not test what its task asks is left out of a model's score too."
        parts = [heading("No score"), paragraph(why, "quiet")]
    elif score is None:
        why = "This task's whole score needs a judge model, which this page does not run."
        parts = [heading("No whole score"), paragraph(why, "quiet")]
    else:
        about = f"The scale is {info.scale}. {info.measure and sentence(info.measure)}"
        parts = [heading(f"Your score: {score:.1f}"), paragraph(about.strip(), "quiet")]
    by_score = "right" if score == 100 else "partly" if score else "wrong"
    rows = zip(
        questions, replies, scored.answers, scored.views, scored.right_replies(), strict=True
    )
    for number, (question, reply, answer, view, right) in enumerate(rows, 1):
        if view.timeline and isinstance(question.form, SpeechForm):
            parts += [*_timeline(view.timeline, question.form.seconds), paragraph(view.remark)]
            continue
        outcome = _OUTCOMES.get(view.outcome or by_score, "Not scored")
        parts += [
            heading(f"Question {number}: {outcome}" if len(questions) > 1 else outcome, 4),
            paragraph(f"Your reply: {reply}"),
            paragraph(f"The scorer read: {view.answer}" if view.answer else ""),
            paragraph(view.remark),
            paragraph(f"A right reply: {right}"),
            _boxes(question, view.marks, answer.marks),
        ]
    if lines := "".join(_parts(benchmark, task, {**result.parts, **result.columns})):
        parts.append(
            f"<details{' open' if score is None else ''}><summary>The score's parts</summary>"
            f"<ul>{lines}</ul></details>"
        )
    return f'<div class="try-result" role="status">{"".join(parts)}</div>'


def _parts(benchmark: Benchmark, task: str, values: Mapping[str, float | None]) -> Iterator[str]:
    """Yield a list item for each part that has a value, and that its task describes."""
    for name, value in values.items():
        title, info = describe(benchmark, name).title, describe(benchmark, f"{task}.{name}")
        if value is not None and info.description:
            figure = escape(f"{title}: {round(value, 2 if abs(value) < 10 else 1):g}")
            about = escape(f"({info.scale}) {sentence(info.description)}")
            yield f'<li><b>{figure}</b> <span class="try-quiet">{about}</span></li>'


def _boxes(
    question: PlaygroundQuestion, yours: Sequence[MediaHighlight], true: Sequence[MediaHighlight]
) -> str:
    """Return the question's images under the visitor's boxes and the true ones, if it has any."""
    if not any(mark.box for mark in (*yours, *true)):
        return ""
    figures = []
    for number, (caption, address) in enumerate(box_images(question.media).items()):
        boxes = [
            _box(mark, kind)
            for kind, marks in (("yours", yours), ("true", true))
            for mark in marks
            if mark.position == number
        ]
        figures.append(
            f'<figure><div class="try-frame"><img src="{address}" alt="{caption}">'
            f"{''.join(boxes)}</div><figcaption>{caption}</figcaption></figure>"
        )
    key = paragraph("Your boxes are dashed and blue. The true ones are solid and green.", "quiet")
    return f'{key}<div class="try-images">{"".join(figures)}</div>'


def _box(mark: MediaHighlight, kind: str) -> str:
    if mark.box is None:
        return ""
    left, top, right, bottom = (min(1, max(0, edge)) for edge in mark.box)
    inset = " ".join(f"{each:.2%}" for each in (top, 1 - right, 1 - bottom, left))
    label = f"<span>{escape(mark.text[:30])}</span>" if mark.text else ""
    return f'<b class="try-box try-{kind}" style="inset: {inset}">{label}</b>'


def _timeline(timeline: TimelineView, seconds: float) -> Iterator[str]:
    """Yield a bar for each party of a stream, and then the same in words."""
    spans = [span for lane in timeline.lanes.values() for span in lane]
    end = max([seconds, *(span.end for span in spans)])
    yield heading(sentence(timeline.headline).rstrip("."), 4)
    for name, lane in timeline.lanes.items():
        bars = (
            f'<span class="try-{span.mark}" style="left: {span.start / end:.2%}; '
            f'width: {(span.end - span.start) / end:.2%}"></span>'
            for span in lane
        )
        yield f"<div>{escape(_LANES.get(name, name))}</div>"
        yield f'<div class="try-lane">{"".join(bars)}</div>'
    yield f'<div class="try-axis"><span>0 seconds</span><span>{end:.1f} seconds</span></div>'
    marks = [mark for mark in _MARKS if any(span.mark == mark for span in spans)]
    key = (f'<span class="try-{mark}">■ {_MARKS[mark]}</span>' for mark in marks)
    yield f"<p>{' &nbsp; '.join(key)}</p>"
    for name, lane in timeline.lanes.items():
        if lane:
            yield heading(_LANES.get(name, name), 4)
            yield f"<ul>{''.join(map(_span_line, lane))}</ul>"


def _span_line(span: TimelineSpan) -> str:
    remark = _REMARKS.get(span.remark, span.remark)
    text = f"{span.start:.1f} to {span.end:.1f} s: {span.label}{remark and ' – '}{remark}"
    return f'<li class="try-text"><span class="try-{span.mark}">■</span> {escape(text)}</li>'
