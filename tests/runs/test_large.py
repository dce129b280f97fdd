"""The parts that keep a large run small behave as their plain versions do."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import avdialog
from avdialog.base.readers import read_records, stream_records
from avdialog.data.items import Item, ItemCompressor
from support.levels import GOLDEN

VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=30),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
)
RECORDS = st.lists(
    st.dictionaries(st.text(max_size=3), VALUES, max_size=3), min_size=1, max_size=20
)


@given(
    RECORDS,
    st.sampled_from([None, 2, "lines"]),
    st.sampled_from(["utf-8-sig", "utf-16"]),
)
def test_a_list_and_lines_give_the_same_records(tmp_path_factory, records, shape, encoding):
    path = tmp_path_factory.getbasetemp() / "records.json"
    lines = "\r\n".join(map(json.dumps, records)) + "\n"
    path.write_bytes(
        (lines if shape == "lines" else json.dumps(records, indent=shape)).encode(encoding)
    )
    assert list(stream_records(path)) == read_records(path) == records


@pytest.mark.parametrize("ending", ["", ",", ", {", "] x", ",,]"])
def test_a_list_that_ends_badly_is_refused(tmp_path, ending):
    (tmp_path / "f.json").write_text("[" + ", ".join(['{"a": 1}'] * 20) + ending)
    with pytest.raises(avdialog.InputError, match="not valid JSON"):
        list(stream_records(tmp_path / "f.json"))


@given(RECORDS)
def test_shelved_items_equal_plain_ones(records):
    plain = [
        Item(str(n), "T", "g", record, {"label": record}) for n, record in enumerate(records * 20)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("avdialog.data.items.KEPT", 2)
        shelf = ItemCompressor()
        shelved = [shelf.keep(item) for item in plain]
        assert shelved == plain
        assert [item.to_json() for item in shelved] == [item.to_json() for item in plain]


def test_a_run_larger_than_what_is_kept_decoded_scores_the_same(tmp_path, monkeypatch):
    whole = avdialog.run("avi", "baseline:random", tmp_path / "a", data=GOLDEN / "levels")
    monkeypatch.setattr("avdialog.data.items.KEPT", 3)
    assert avdialog.run("avi", "baseline:random", tmp_path / "b", data=GOLDEN / "levels") == whole
    assert avdialog.report(tmp_path / "b") == whole
