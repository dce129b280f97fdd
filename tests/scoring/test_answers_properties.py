"""What must hold of the readers for any reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.scoring.answers import normalise, parse_choices, parse_count, stated_answer

PIECES = [
    *'AaBIF,.:-()\n{}"3一不是或²',
    *["**", "answer is", "not", "or", "and", "wait", "one", "twenty", "no", "sad", "the", "see"],
    *["<think>", "</think>", "<answer>", "\\boxed{", '{"answer":', "```", "\\ud800"],
]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join)
names = st.lists(
    st.sampled_from(["guitar", "electric guitar", "top_left", "no", "not sure", "12", "不高兴"]),
    min_size=2,
    unique=True,
)


@given(texts, st.lists(texts, max_size=5), st.booleans(), st.booleans())
def test_any_reply_gives_sorted_indexes_in_range(reply, options, multiple, lettered):
    chosen = parse_choices(reply, options, multiple, lettered)
    assert chosen == sorted(set(chosen) & set(range(len(options))))
    assert multiple or len(chosen) <= 1


@given(texts)
def test_any_reply_gives_a_count_or_none_and_a_normal_answer(reply):
    assert (parse_count(reply) or 0) >= 0
    answer = stated_answer(reply)
    assert answer == " ".join(answer.split())


@given(names, st.data(), texts, st.sampled_from(["{}", "**{}**", "Answer: {}", "It is {}."]))
def test_a_stated_option_is_read_whatever_was_thought(options, data, thinking, form):
    index = data.draw(st.integers(0, len(options) - 1))
    for name in (options[index], normalise(options[index]), "ABCDEFG"[index]):
        assert parse_choices(f"<think>{thinking}</think>{form.format(name)}", options) == [index]


@given(names, st.sampled_from(["It is not {0}.", "{0} or {1}", "<think>{0}"]))
def test_a_denial_or_a_hedge_is_no_answer(options, form):
    assert parse_choices(form.format(*options), options) == []


@pytest.mark.parametrize("unit", ["{", "[", "9", " ", "\\boxed{", "<answer>", "\u0301\u0316"])
def test_runaway_replies_are_no_answer(unit):
    reply = unit * 30_000
    assert parse_choices(reply, ["yes", "no"]) == []
    assert parse_count(reply) is None
