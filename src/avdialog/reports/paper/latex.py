"""A paper's table as LaTeX floats that fit the page, in one column or two."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import count, groupby

from avdialog.reports.markup import escape_latex, latex_notes, latex_row, one_line
from avdialog.reports.paper.columns import Cell, Column
from avdialog.reports.paper.tables import Row, Table
from avdialog.reports.scoreboard import value_text

_PACKAGES = r"% These tables need \usepackage{booktabs,graphicx}."
_FONTS = "% Some text needs a package such as ctex or xeCJK. Plain pdfLaTeX shows its code points."
# Each float defines what it uses, so that it can be moved alone. The preamble's definition wins.
_SCORE = (
    r"\providecommand{\avdscore}[2]"
    r"{\begin{tabular}[t]{@{}c@{}}#1\\[-3pt]\scriptsize#2\\[1.5pt]\end{tabular}}"
)
# pdfLaTeX stops at a character that no package has set up.
_TEXT = (
    r"\providecommand{\avdtext}[2]"
    r"{\ifnum0\ifdefined\Umathchar1\fi\ifdefined\CJKfamily1\fi>0 #1\else#2\fi}"
)
_FIT_WIDTH = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
_FIT_HEIGHT = (
    r"\resizebox*{!}{\ifdim\totalheight>.9\textheight.9\textheight\else\totalheight\fi}"
    r"{\parbox{.999\linewidth}{\centering"
)

# Estimates in points, which only choose where a table is split. LaTeX does the fitting.
_LETTER, _SCORE_WIDTH, _GAP = 4.6, 38, 7
_PANEL_WIDTH, _TEXT_COLUMN_WIDTH = 440, 220
#: A float has at most this many rows, with two for each panel's header.
_ROWS = 20
#: In characters: a heading's line, a name on one line, and a word of a longer name or a note.
_HEADING, _NAME, _NAME_WORD, _WORD = 20, 24, 14, 36
_WRAPPED = r"\raggedright\hangindent1em "
_SYMBOLS = {"↓": r"$\downarrow$", "–": "--", '"': "''"}
#: What pdfLaTeX can set in its default encoding, beside ASCII.
_LATIN = "ÀÁÂÃÄÅÆÇÈÉÊËÌÍÎÏÑÒÓÔÕÖØÙÚÛÜÝßàáâãäåæçèéêëìíîïñòóôõöøùúûüýÿĆćČčĚěŁłŃńŒœŘřŚśŠšŽž—‘’“”…"
_SPECIAL = re.compile(f"([{''.join(_SYMBOLS)}])|([^ -~{_LATIN}{''.join(_SYMBOLS)}]+)|( )")


def latex_head(floats: Sequence[str]) -> str:
    """Return the comment that says what these floats need."""
    return f"{_PACKAGES}\n{_FONTS}" if any(_TEXT in each for each in floats) else _PACKAGES


def latex_floats(table: Table, labels: set[str]) -> list[str]:
    """Return a table's floats: one, unless it has many rows. Their labels are added to `labels`."""
    panels, size = _panels(table.columns), _even_share(len(table.rows), _ROWS - 2)
    floats: list[str] = []
    for start in range(0, len(table.rows), size):
        rows = table.rows[start : start + size]
        together = max(1, _ROWS // (len(rows) + 2))
        for first in range(0, len(panels), together):
            some, label = panels[first : first + together], _new_label(table, labels)
            caption = f"{table.heading}{' (continued)' if floats else ''}."
            floats.append("\n".join(_float(table, some, rows, caption, label)))
    return floats


def _new_label(table: Table, labels: set[str]) -> str:
    name = "-".join(re.findall("[a-z0-9]+", f"{table.benchmark} {table.caption}".lower()))
    names = (f"tab:{name}" if n == 1 else f"tab:{name}-{n}" for n in count(1))
    labels.add(label := next(each for each in names if each not in labels))
    return label


def _even_share(total: int, most: int) -> int:
    return math.ceil(total / math.ceil(total / most))


def _width(columns: Sequence[Column]) -> float:
    longest = (max(map(len, _wrap(column.heading, _HEADING))) for column in columns)
    return sum(max(_SCORE_WIDTH, _LETTER * letters) + _GAP for letters in longest)


def _groups(columns: Sequence[Column]) -> list[list[Column]]:
    """Return the runs of columns under one heading. A column with no group is a run of its own."""
    return [list(some) for _, some in groupby(columns, lambda column: column.group or column)]


def _panels(columns: Sequence[Column]) -> list[list[Column]]:
    """Split columns into panels of like width, which stand one above the other."""
    share = _width(columns) / math.ceil(_width(columns) / _PANEL_WIDTH)
    panels: list[list[Column]] = [[]]
    for group in _groups(columns):
        for part in [group] if _width(group) <= _PANEL_WIDTH else [[each] for each in group]:
            used, more = _width(panels[-1]), _width(part)
            if used and (used + more / 2 > share or used + more > _PANEL_WIDTH):
                panels.append([])
            panels[-1] += part
    return panels


def _float(
    table: Table, panels: Sequence[Sequence[Column]], rows: Sequence[Row], caption: str, label: str
) -> Iterator[str]:
    name = max(len(_code_points(row.label)) for row in rows)
    width = _LETTER * min(name, _NAME) + max(map(_width, panels))
    kind = "table" if width <= _TEXT_COLUMN_WIDTH else "table*"
    places = max(map(len, panels))
    notes = [" ".join(table.legend), *table.notes(rows), *map(": ".join, table.signatures(rows))]
    plain = _text(_code_points(caption), _WORD)
    # A list of tables knows no \avdtext.
    short = "" if plain == _text(caption, _WORD) else f"[{plain}]"
    body = [
        rf"\caption{short}{{{_text(caption, _WORD)}}}",
        rf"\label{{{label}}}",
        r"\smallskip\small\setlength{\tabcolsep}{3.5pt}",
        _FIT_HEIGHT,
        _FIT_WIDTH,
        rf"\begin{{tabular}}{{{'l' if name <= _NAME else 'p{12em}'}{'c' * places}}}",
        *(line for panel in panels for line in _panel(table, panel, rows, places, name > _NAME)),
        r"\bottomrule",
        r"\end{tabular}}",
        *latex_notes((_text(note, _WORD) for note in notes), "scriptsize"),
        "}}",
    ]
    yield from (rf"\begin{{{kind}}}[tp]", r"\centering", _SCORE)
    if any(r"\avdtext{" in line for line in body):
        yield _TEXT
    yield from (*body, rf"\end{{{kind}}}")


def _panel(
    table: Table, columns: Sequence[Column], rows: Sequence[Row], places: int, wraps: bool
) -> Iterator[str]:
    yield r"\toprule"
    yield from _header(columns)
    for section, some in groupby(rows, table.section):
        yield r"\midrule"
        if section:
            yield latex_row([rf"\multicolumn{{{places + 1}}}{{l}}{{\textit{{{section}}}}}"])
        for row in some:
            name = _WRAPPED + _text(row.label, _NAME_WORD) if wraps else _text(row.label)
            yield latex_row([name, *(_cell(row.cells.get(column)) for column in columns)])


def _header(columns: Sequence[Column]) -> Iterator[str]:
    above, rules, below = [""], [], ["Model"]
    for group in _groups(columns):
        remarks = [column.remark + column.arrow for column in group]
        shared = remarks[0] if group[0].group and len(set(remarks)) == 1 else ""
        if title := group[0].group:
            text = _stack(title, shared, max(_HEADING, 9 * len(group)))
            above.append(rf"\multicolumn{{{len(group)}}}{{c}}{{{text}}}")
            rules.append(rf"\cmidrule(lr){{{len(below) + 1}-{len(below) + len(group)}}}")
        else:
            above.append("")
        for column, remark in zip(group, remarks, strict=True):
            below.append(_stack(column.heading, "" if shared else remark, _HEADING))
    if rules:
        yield from (latex_row(above), " ".join(rules))
    yield latex_row(below)


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(one_line(text), width, break_on_hyphens=False) or [""]


def _stack(heading: str, remark: str, width: int) -> str:
    """Return a heading in lines of `width`. Its remark follows it, or has a line of its own."""
    fits = len(heading + remark) < width
    texts = [heading + remark] if fits else filter(None, (*_wrap(heading, width), remark))
    lines = [_text(text) for text in texts]
    return lines[0] if len(lines) == 1 else r"\shortstack{" + r"\\".join(lines) + "}"


def _cell(cell: Cell | None) -> str:
    if cell is None:
        return "n/a"
    value = value_text(cell.score).replace("-", "$-$")
    value = rf"\textbf{{{value}}}" if cell.best else value
    value = r"\,".join([value, *cell.marks.split()])
    ends = [end.replace("-", "$-$") for end in cell.bounds]
    interval = ("--" if ends == cell.bounds else " to ").join(ends)
    return rf"\avdscore{{{value}}}{{{interval}}}" if interval else value


def _text(text: str, longest: int = 0) -> str:
    """Escape text for any engine. A word of over `longest` characters may break across lines."""

    def escaped(part: str) -> str:
        out, at = [], 0
        for match in _SPECIAL.finditer(part):
            symbol, foreign, space = match.groups()
            out += [escape_latex(part[at : match.start()]), space or _SYMBOLS.get(symbol, "")]
            if foreign:
                spelt = r"\allowbreak{}".join(escape_latex(_code_points(c)) for c in foreign)
                out.append(rf"\avdtext{{{foreign}}}{{{spelt}}}")
            at = match.end()
        return "".join(out) + escape_latex(part[at:])

    parts = []
    for word in re.findall(r"[^ |]+|.", unicodedata.normalize("NFC", one_line(text))):
        is_long = longest and len(_code_points(word)) > longest
        pieces = re.findall(r"[^/:,_.+@#=-]{0,11}.", word) if is_long else [word]
        parts.append(r"\allowbreak{}".join(map(escaped, pieces)))
    return "".join(parts)


def _code_points(text: str) -> str:
    """Spell out the characters that pdfLaTeX cannot set.

    >>> _code_points("é 模")
    'é [U+6A21]'
    """
    return _SPECIAL.sub(
        lambda match: "".join(f"[U+{ord(c):04X}]" for c in match[2]) if match[2] else match[0], text
    )
