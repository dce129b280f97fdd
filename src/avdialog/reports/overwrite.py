"""Which files a page or a table may replace: only an earlier one that avdialog wrote."""

import re
from collections.abc import Callable
from pathlib import Path

from avdialog.base.errors import InputError
from avdialog.base.writers import digest

_HEAD_CHARS = 4096
_MAX_TABLE_CHARS = 64 * 1024**2
# The second and third heads are those of reports and galleries that name no generator.
_PAGE = re.compile(
    r'\s*<!doctype html>\n<html lang="en">\n<head>\n(<meta .*\n)*?'
    r'(<meta name="generator" content="avdialog">'
    r"|<title>avdialog report</title>"
    r"|<title>.*\n<style>\n  :root \{ color-scheme: light dark; --line: #8884; --right: #12a150)"
)
# Each matches a whole file, so that a table with the user's own text around it is not ours.
_TABLES = {
    ".md": re.compile(
        r"(### .*\n\n\| Score \|.*\n(\|.*\n)++\n(- (?!Signature).*\n)++(- Signature.*\n)++\n?)++"
    ),
    ".tex": re.compile(
        r"(\\begin\{table\}\n\\centering\n\\caption\{Scores on .*\.\}\n\\begin\{tabular\}.*\n"
        r"(\\hline\n|.* \\\\\n)++\\end\{tabular\}\n\\par\\smallskip.*\n(.*\\par\n)++"
        r"\}\n\\end\{table\}\n\n?)++"
    ),
    ".csv": re.compile(
        r"\ufeffrun,model,benchmark,data,kind,name,score,low,high,[\w,]*,signature"
        r"(,contradicted)?\n"
        r'((?:"[^"]*+")++(,((?:"[^"]*+")++|[\w.+-]*+))++\n)*+'
        # The paper layout, each of whose rows ends in a signature.
        r'|\ufeff("?Model"?,"?Benchmark"?,.*,"?Data"?,"?Signature"?)\n'
        r'((?:"[^"]*+")++(,((?:"[^"]*+")++(?!\n)|[\w.+-]++))++,'
        r'(?=(?:"[^"]*+")*?"[^"]*\|data:)(?:"[^"]*+")++\n)++'
    ),
}
#: The last line of a paper's tables, which is a comment.
_CHECKSUMS = {
    ".md": "[//]: # (Written by avdialog, checksum {})\n",
    ".tex": "% Written by avdialog, checksum {}\n",
}
#: Runs, datasets and boards take any file with such a name in their folders for one of theirs.
_DATA_SUFFIXES = (".json", ".jsonl", ".parquet")


def is_page(path: Path) -> bool:
    """Return whether a file is a report page or a dataset gallery."""
    return bool(_PAGE.match(_read_head(path, _HEAD_CHARS)))


def check_page_path(path: Path) -> None:
    """Raise unless a page may be written at `path`."""
    check_replaceable(path, "a page that avdialog wrote", is_page)
    if path.suffix.lower() in _DATA_SUFFIXES:
        raise InputError(f"{path} is no name for a page.", "end it in .html.")


def check_table_path(path: Path) -> None:
    """Raise unless a table of scores may be written at `path`."""
    check_replaceable(path, "a table of scores as avdialog wrote it", _is_table)


def with_checksum(text: str, suffix: str) -> str:
    """Return Markdown or LaTeX with a last line that shows whether it was edited."""
    return text + _CHECKSUMS[suffix].format(digest(text)[:12])


def _is_table(path: Path) -> bool:
    text, suffix = _read_head(path, _MAX_TABLE_CHARS), path.suffix.lower()
    body = text[: text.rfind("\n", 0, -1) + 1]
    is_unedited = suffix in _CHECKSUMS and text == with_checksum(body, suffix)
    return is_unedited or bool(suffix in _TABLES and _TABLES[suffix].fullmatch(text))


def check_replaceable(path: Path, what: str, is_ours: Callable[[Path], bool]) -> None:
    """Raise unless `path` is free, or a file that `is_ours` accepts. `what` names such a file."""
    # An empty file, as `mktemp` makes, holds nothing to lose.
    if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
        raise InputError(
            f"{path} exists and is not {what}, so it is not replaced.",
            "choose another name, or move that file.",
        )


def _read_head(path: Path, length: int) -> str:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(length)
    except OSError:
        return ""
