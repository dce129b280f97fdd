"""Markdown and LaTeX as every layout of a table writes them, with all text escaped."""

import re
from collections.abc import Iterable, Iterator, Sequence

from avdialog.base.progress import escape_unprintable

# An underscore inside a word is plain. The last three would make links, emoji and mentions.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|~$&#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//|\w+:)|(?<=www)\.|@")
_LATEX = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # after a row's end they would be its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}\allowbreak{}",
    "`": r"\`{}",
}


def one_line(text: str) -> str:
    return escape_unprintable(" ".join(text.split()))


def escape_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def escape_latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", "".join(_LATEX.get(char, char) for char in one_line(text)))


def markdown_table(
    title: str,
    cells: Sequence[Sequence[str]],
    notes: Iterable[str],
    signatures: Iterable[tuple[str, str]],
) -> Iterator[str]:
    """Yield a table's lines. Only `cells`, whose first row is the header, are escaped already."""
    header, *rows = cells
    yield f"### {escape_markdown(title)}\n"
    for row in (header, ["---", *["---:"] * (len(header) - 1)], *rows):
        yield f"| {' | '.join(row)} |"
    yield ""
    yield from (_list_item(note) for note in notes)
    for heading, signature in signatures:
        fence = "`" * (1 + signature.count("`"))
        yield f"{_list_item(heading)}: {fence}{one_line(signature)}{fence}"


def _list_item(text: str) -> str:
    # A note may start with a model's name, and "- a" or "1. a" would start another list.
    return "- " + re.sub(r"^(\d*)([-+.)])(?= |$)", r"\1\\\2", escape_markdown(text))


def latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def latex_notes(notes: Iterable[str], size: str) -> Iterator[str]:
    """Yield the lines of the notes under a table. They are escaped already."""
    yield rf"\par\smallskip{{\{size}\raggedright"
    yield from (rf"{note}\par" for note in notes)
    yield "}"
