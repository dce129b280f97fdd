"""The one reader and writer of users' tables."""

import csv
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from avdialog.base.errors import InputError
from avdialog.base.tables import TableRow, read_table, write_table

PLAIN = 'file,speaker id,text\na.wav,03,"Ja, gut; 好"\nb.wav,08,\n'
ROWS = [
    {"file": "a.wav", "speaker_id": "03", "text": "Ja, gut; 好"},
    {"file": "b.wav", "speaker_id": "08", "text": ""},
]
SEMICOLONS = 'file;speaker id;text\na.wav;03;"Ja, gut; 好"\nb.wav;08;\n'
FORMS = {
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16 and tabs": "file\tspeaker id\ttext\r\na.wav\t03\tJa, gut; 好\r\nb.wav\t08\r\n".encode(
        "utf-16"
    ),
    "old mac": PLAIN.replace("\n", "\r").encode(),
    "blank rows": f"\n,,\n{PLAIN}\n , ,\n".encode(),
    "semicolons": SEMICOLONS.encode(),
    "sep": f"sep=;\r\n{SEMICOLONS}".encode(),
    "title": f"Labels, by file;;\n\n{SEMICOLONS}".encode(),
    "header": PLAIN.replace("file,speaker id", ' FILE , "Speaker-ID"').encode(),
    "joined": PLAIN.replace("b.wav", "file,speaker id,text\nb.wav").encode(),
    "forced": ',file,speaker id,text\n0,a.wav,="03","Ja, gut; 好"\n1,b.wav,08,\n'.encode(),
    "json": json.dumps(ROWS, indent=1).encode(),
    "json lines": "\n".join(map(json.dumps, [ROWS[0], {**ROWS[1], "text": None}])).encode(),
}


def read(folder, content, required=("file", "Speaker ID"), name="t.csv"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(folder / name, required)


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, form):
    name = "t.jsonl.txt" if form.startswith("json") else "t.csv"
    assert list(map(dict, read(tmp_path, FORMS[form], name=name))) == ROWS


def test_rows_are_numbered_as_a_spreadsheet_shows_them(tmp_path):
    rows = read(tmp_path, 'Title\n\nfile\n"a\nb"\n\nc;d\n', ["file"])
    assert [(row["file"], row.where[-12:]) for row in rows] == [
        ("a\nb", "t.csv, row 4"),
        ("c;d", "t.csv, row 6"),
    ]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (" \n", "empty"),
        ("file,speaker id\na,b\0\n", "row 2: a cell has a control character"),
        ("file;speaker\na;b", 'row 1: there is no column "speaker_id"; .* file, speaker'),
        ("file,speaker id,File\n", 'two columns are named "file"'),
        ("file,speaker id\na,b\nc,d,e", "row 3: it has 3 cells"),
        ('file,speaker id\na,"b\nc,d\n', "row 2: not valid CSV"),
        ("file,speaker id\nü,b".encode("cp1252"), "line 2: not UTF-8"),
        ('{"file": 1, "speaker_id": 2}\n{"file": 1}', "row 2: there is no column"),
        ('[{"file": 1, "speaker_id": 2}, 3]', "row 2: it is not an object"),
    ],
)
def test_what_is_unclear_is_an_error_with_its_place(tmp_path, content, said):
    name = "t.json" if content[0] in ("{", "[") else "t.csv"
    with pytest.raises(InputError, match=f"{name}.*{said}") as caught:
        read(tmp_path, content, name=name)
    assert caught.value.fix


def test_numbers(tmp_path):
    numbers = {"3,5": 3.5, "4": 4, "−1.25": -1.25, "0,125": 0.125, "1e2": 100}
    assert {text: TableRow({"n": text}, "").number("N") for text in numbers} == numbers
    assert read(tmp_path, "a;n\nx;2,006", ["n"])[0].number("n") == 2.006
    for text in ("", "nan", "1e999", "1,234", "1.234,5", "4 s", "1_0"):
        with pytest.raises(InputError, match=r'^here: "n" is'):
            TableRow({"n": text}, "here").number("n")


CELLS = st.text("=+-@' \t\n\",;a1好", max_size=6)


@settings(max_examples=8)
@given(st.lists(CELLS, min_size=30, max_size=30))
def test_written_text_is_no_formula_and_reads_back(tmp_path_factory, cells):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    write_table(path, ["n", "text"], ({"n": -1, "text": cell} for cell in cells))
    with path.open(encoding="utf-8-sig", newline="") as file:
        texts = [text for _, text in csv.reader(file) if not re.fullmatch("-1+", text)]
    assert not any(t.startswith("\t") or t.lstrip().startswith(tuple("=+-@")) for t in texts)
    rows = read_table(path, ["n", "text"])
    assert [(row.number("n"), row["text"]) for row in rows] == [(-1, c.strip()) for c in cells]
