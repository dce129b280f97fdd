"""Typed punctuation is replaced between the strings of a JSON file, and never inside them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.base.errors import InputError
from avdialog.base.readers import read_records, records_by_line

TEXT = st.text('"\\“”，：\xa0,]}/*#\n a', max_size=8)
ROWS = st.lists(st.dictionaries(TEXT, TEXT | st.lists(TEXT), min_size=1), min_size=1, max_size=4)


@given(ROWS, st.sampled_from([(", ", ": "), ("，", "：\xa0"), (',\n  // a "note\n', ":")]))
def test_text_inside_strings_is_kept(tmp_path_factory, rows, separators):
    path = tmp_path_factory.getbasetemp() / "rows.json"
    text = json.dumps(rows, ensure_ascii=False, separators=separators)
    path.write_text(f"{text[:-2]},}},]", encoding="utf-8")
    assert read_records(path) == rows


def test_records_of_joined_files_keep_their_lines(tmp_path):
    text = '\ufeff\n{"a":\n"\ufeff"}\r\n\n\ufeff{"a": 2} {"a": 3}\n'
    (path := tmp_path / "rows.jsonl").write_bytes(text.encode())
    assert records_by_line(path) == [(2, {"a": "\ufeff"}), (5, {"a": 2}), (5, {"a": 3})]


def test_an_unclosed_record_is_reported_at_its_own_line(tmp_path):
    (path := tmp_path / "rows.jsonl").write_text('{"a": 1}\n{"a": 2\n{"a": 3}\n')
    with pytest.raises(InputError, match=r"rows.jsonl, line 2: not valid JSON .*line 3, column 1"):
        read_records(path)
