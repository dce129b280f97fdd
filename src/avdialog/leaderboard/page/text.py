"""Markdown in which names and other submitted words stay text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import gradio as gr

from avdialog.base.progress import escape_unprintable
from avdialog.benchmarks.registry import benchmark_class
from avdialog.leaderboard.view_types import BenchmarkView
from avdialog.reports.legend import describe

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")


def markdown(value: str = "", *, quiet: bool = False, **options: Any) -> gr.Markdown:
    """Return a Markdown component without LaTeX, in which `$$` is not markup."""
    classes = ["board-text", *(["board-quiet"] if quiet else [])]
    return gr.Markdown(value, latex_delimiters=[], elem_classes=classes, **options)


def readable(text: str) -> str:
    r"""Escape what cannot be printed, but for the joiners that some scripts are spelt with.

    >>> readable("a\u202eb"), readable("a\u200cb") == "a\u200cb"
    ('a\\u202eb', True)
    """
    return re.sub("[^\u200c\u200d]+", lambda run: escape_unprintable(run[0]), text)


def plain(text: str) -> str:
    r"""Escape text for Markdown.

    >>> print(plain("<b>*a*</b>\n# b"))
    \<b\>\*a\*\<\/b\> \# b
    """
    return _PUNCTUATION.sub(r"\\\g<0>", readable(" ".join(text.split())))


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def bullets(texts: Iterable[str]) -> str:
    return "\n".join(f"- {plain(text)}" for text in texts if text)


def terms(meanings: Mapping[str, str]) -> str:
    """Return a list of terms or symbols, each with its meaning."""
    return "\n".join(
        f"- **{plain(term)}**{':' if len(term) > 1 else ''} {plain(text)}"
        for term, text in meanings.items()
    )


def code(command: str) -> str:
    """Return a code block that nothing in `command` can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}\n{escape_unprintable(command)}\n{fence}" if command else ""


def counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def task_codes(benchmark: str, texts: Iterable[str]) -> dict[str, str]:
    """Return the full name of each task that these texts know only by its code."""
    kind, text = benchmark_class(benchmark), " ".join(texts)
    used = {
        task: describe(kind, task)
        for task in re.findall(r"\w+", text)
        if task.isupper() and task in kind.task_names
    }
    return {task: info.title for task, info in used.items() if info.heading not in text}


def short_title(benchmark: BenchmarkView) -> str:
    """Return a benchmark's title without what follows its colon."""
    return benchmark.title.partition(":")[0]
