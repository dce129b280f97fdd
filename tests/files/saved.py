"""The ways in which editors, spreadsheets and people save the same content."""

import csv
import gzip
import io
import json
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

_ANY_PLACE = r"(line|row) \d"
_NOT_ITS_FORMAT = "not valid (JSON|TOML)|no column|not a line of RTTM|no layout"


class Form(NamedTuple):
    name: str
    content: str | bytes
    #: A pattern that its refusal must hold. None if it must read as the clean file does.
    cause: str | None = None
    #: What is done to the file or its folder afterwards. It may return the file's new path.
    then: Callable | None = None


def forms(sample, text):
    """Those that apply to a sample."""
    suffix = sample.rpartition(".")[2]
    special = {"json": _json, "jsonl": _json, "csv": _table, "toml": _toml, "rttm": _rttm}[suffix]
    found = [*_any(text), *special(sample, text), *_media(text)]
    return [form for form in found if form.content != text or form.then]


def _any(text):
    for encoding in ("utf-8-sig", "utf-16", "utf-32", "utf-16-le", "utf-16-be"):
        yield Form(encoding, text.encode(encoding))
    yield Form("utf-16-be with a mark", f"\ufeff{text}".encode("utf-16-be"))
    yield Form("powershell", text.replace("\n", "\r\n").encode("utf-16"))
    yield Form("two marks", f"\ufeff\ufeff{text}")
    yield Form("cr cr lf", text.replace("\n", "\r\r\n"))
    yield Form("cr alone", text.replace("\n", "\r"))
    yield Form("blank lines first", f"\n \n{text}")
    yield Form("dos end mark", f"{text}\x1a", _ANY_PLACE)
    yield Form("code fence", f"```text\n{text}```\n")
    if not text.isascii():
        yield Form("gbk", text.encode("gb18030"), "save it as UTF-8")
        yield Form("windows-1252", text.encode("cp1252", "ignore"), "save it as UTF-8")
    ascii_text = text.encode("ascii", "ignore").decode()
    yield Form("gzip", gzip.compress(text.encode(), mtime=0), "save it as UTF-8")
    yield Form(
        "rich text", "{\\rtf1\\ansi " + ascii_text.replace("\n", "\\\n") + "}", _NOT_ITS_FORMAT
    )
    yield Form("zeros after a crash", text + "\0" * 512, _ANY_PLACE)
    yield Form(
        "utf-16 added to utf-8",
        text.encode() + ascii_text.encode("utf-16-le"),
        _ANY_PLACE,
    )
    yield Form("mac litter", text, then=_litter)


def _litter(path):
    for each in [path.parent, *path.parent.rglob("*")]:
        name = each / ".DS_Store" if each.is_dir() else each.with_name(f"._{each.name}")
        name.write_bytes(b"\0\5\x16\7\0\2\0\0Mac OS X")


def _media(text):
    if "input/" not in text:
        return
    backslash = "\\\\" if text[0] in "[{" else "\\"
    yield Form("windows paths", text.replace("input/", f"input{backslash}"))
    yield Form("decomposed in the file", re.sub("input/café", "input/cafe\u0301", text))
    yield Form(
        "decomposed on disk", text, then=_renaming(lambda n: unicodedata.normalize("NFD", n))
    )
    yield Form("capitals on disk", text, then=_renaming(lambda n: n[:-3] + n[-3:].upper()))
    if text[0] in "[{":
        yield Form("one backslash", text.replace("input/", "input\\"), "escape|backslash")
        yield Form("backslash n", text.replace("input/caf", "input\\ncaf"), "backslash")


def _renaming(rename):
    def then(path):
        for file in list((path.parent / "input").iterdir()):
            file.rename(file.with_name(rename(file.name)))

    return then


def _suffixed(suffix):
    return lambda path: path.rename(path.with_suffix(suffix))


def _mapped(value, change):
    """`change` takes and gives the name and value of each field."""
    if isinstance(value, dict):
        return dict(change(name, _mapped(inner, change)) for name, inner in value.items())
    return [_mapped(inner, change) for inner in value] if isinstance(value, list) else value


def _json(sample, text):
    lines = sample.endswith("jsonl")
    value = [json.loads(line) for line in text.splitlines()] if lines else json.loads(text)

    def dump(value, **options):
        return json.dumps(value, ensure_ascii=False, **options)

    def saved(value):
        return "".join(f"{dump(row)}\n" for row in value) if lines else dump(value, indent=1)

    def changed(name, change, cause=None):
        if repr(other := _mapped(value, change)) != repr(value):
            yield Form(name, saved(other), cause)

    def ids(kind):
        return lambda name, inner: (name, kind(inner) if name == "id" else inner)

    def commas(name, inner):
        return name, str(inner).replace(".", ",") if isinstance(inner, float) else inner

    yield from changed("capital keys", lambda name, inner: (name.upper(), inner))
    yield from changed("capital ids", lambda name, v: ("ID" if name == "id" else name, v))
    yield from changed("capital media", lambda n, v: (n.title() if "audio" in n else n, v))
    yield from changed("capital replies", lambda n, v: (n.title() if n == "reply" else n, v))
    yield from changed("ids as numbers", ids(int))
    yield from changed("ids as floats", ids(float))
    yield from changed("ids with spaces", ids(" {} ".format))
    yield from changed("decimal commas", commas)
    yield from changed(
        "misspelt media",
        lambda n, v: (n.replace("audio", "audios") if "audio" in n else n, v),
        "did you mean",
    )
    yield Form("curly quotes", re.sub(r'"(\w+)":', r"“\1”:", text))
    yield Form("no-break spaces", text.replace('": ', '":\xa0'))
    yield Form("chinese colons", text.replace('": ', '"：'))
    yield Form("comments", f"// mine\n/* and\nthis */\n{text}")
    yield Form("last comma", re.sub(r"(?<=[^\s,])(?=\s*}\s*]?\s*\Z)", ",", text, count=1))
    yield Form("python", "\n".join(map(repr, value)) if lines else repr(value), "not valid JSON")
    yield Form("cut off", text[:-12], "cut off")
    yield Form("a key twice", re.sub(r'("\w+": )(?=")', r'\1"other", \1', text, count=1), "twice")
    yield Form("deep", text.replace("{", '{"x": ' + "[" * 900 + "]" * 900 + ", ", 1), "nested")
    yield Form("csv", "id,reply\n1,yes\n", _NOT_ITS_FORMAT)
    if isinstance(value, list) and not sample.startswith("fdb"):
        rows = list(map(dump, value))
        yield Form("lines", "\n".join(rows))
        yield Form("list", dump(value, indent=2))
        yield Form("indented objects", "\n".join(dump(row, indent=2) for row in value))
        yield Form("no line ends", "".join(rows))
        yield Form("commas after lines", ",\n".join(rows))
        yield Form("joined files", "".join(f"\ufeff{row}\r\n" for row in rows))
        yield Form("wrapped", dump({"data": value}))
        other = (dump(value), ".json") if lines else ("\n".join(rows), ".jsonl")
        yield Form("the other extension", other[0], then=_suffixed(other[1]))
    if not sample.startswith(("fdb", "avi_prompts")):
        yield Form("notepad's extension", text, then=lambda p: p.rename(f"{p}.txt"))


def _table(sample, text):
    head, *rows = csv.reader(io.StringIO(text))

    def saved(*rows, delimiter=","):
        out = io.StringIO()
        csv.writer(out, delimiter=delimiter).writerows(rows)
        return out.getvalue()

    def numbers(ending):
        return [[f"{int(c)}{ending}" if c.isdecimal() else c for c in row] for row in rows]

    records = [dict(zip(head, row, strict=True)) for row in rows]
    yield Form("unicode text", saved(head, *rows, delimiter="\t").encode("utf-16"))
    yield Form("german excel", "\ufeff" + saved(["Liste"], [], head, *rows, delimiter=";"))
    yield Form("bars", saved(head, *rows, delimiter="|"))
    yield Form("index column", saved(["", *head], *([n, *row] for n, row in enumerate(rows))))
    yield Form("joined files", saved(head, rows[0]) + "\ufeff" + saved(head, *rows[1:]))
    yield Form("json list", json.dumps(records), then=_suffixed(".json"))
    yield Form("json lines", "\n".join(map(json.dumps, records)), then=_suffixed(".jsonl"))
    if numbers(".0") != rows:
        yield Form("decimal commas", saved(head, *numbers(",0"), delimiter=";"))
        yield Form("one number with a point", saved(head, numbers(".0")[0], *rows[1:]))
    yield Form("a workbook", b"PK\3\4\x14\0\6\0\x08\0[Content_Types].xml", "no column")
    yield Form("a column twice", saved([*head, head[0]], *([*r, "x"] for r in rows)), "two col")
    yield Form("no header", saved(*rows), "no column")
    yield Form("an open quote", f'{text}"x,y\n', "quote")
    lines = saved(head, *rows).splitlines()
    yield Form("all in one column", saved(*([line] for line in lines)), "no column")


def _toml(sample, text):
    yield Form("curly quotes", re.sub(r'= "([^"\n]+)"', r"= “\1”", text))
    yield Form("no-break spaces", text.replace(" = ", "\xa0=\xa0"))
    yield Form("chinese commas", text.replace('", "', '"，"'))
    yield Form("no quotes", re.sub(r'= "([^"\n]+)"', r"= \1", text, count=1), "quotes")
    yield Form("python's true", text.replace("true", "True"), "not valid TOML")
    yield Form("decimal comma", text.replace("0.5", "0,5"), "not valid TOML")
    yield Form("a key twice", re.sub(r'(?m)^\w+ = "[^"]+"\n', r"\g<0>\g<0>", text), "overwrite")
    yield Form("windows path", text.replace("models/new/", "C:\\Users\\me\\"), "backslash")
    yield Form("backslash n", text.replace("models/new/", "models\\new\\"), "backslash")
    yield Form("latex", re.sub("café(?=[.])", r"\\boxed{}", text), "backslash")
    yield Form("deep", f"{'a.' * 900}a = 1\n{text}", "nested")
    yield Form("json", '{"model": "openai:m"}', "not valid TOML")
    yield Form("notepad's extension", text, then=lambda path: path.rename(f"{path}.txt"))
    yield Form("capital language", text.replace("[en]", "[EN]").replace("[zh]", "[zh-CN]"))


def _rttm(sample, text):
    yield Form("tabs", text.replace(" ", "\t"))
    yield Form("decimal commas", text.replace(".", ","))
    yield Form("joined files", text.replace("SPEAKER", "\ufeffSPEAKER"))
