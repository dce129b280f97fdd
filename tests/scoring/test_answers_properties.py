"""What must hold of the readers for any reply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.scoring.answers import (
    Checks,
    contains_spelling,
    normalise,
    parse_choices,
    parse_count,
    read_checks,
    read_warning,
    stated_answer,
)

PIECES = [
    *'AaBIF,.:-()\n{}"3一不是或²',
    *["**", "answer is", "not", "or", "and", "wait", "one", "twenty", "no", "sad", "the", "see"],
    *["<think>", "</think>", "<answer>", "\\boxed{", '{"answer":', "```", "\\ud800"],
]
texts = st.text() | st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join)
option_lists = st.lists(
    st.sampled_from(["guitar", "electric guitar", "top_left", "no", "not sure", "12", "不高兴"]),
    min_size=2,
    unique=True,
)
COLOURS = ["red", "blue", "green"]
SAID = [
    *COLOURS * 4,
    *".,?!:@&~(\n",
    *["it is", "the star is", "a", "square", "not", "no", "or", "and", "but", "maybe", "sorry"],
    *["is it", "next to the", "from", "to", "changed", "was", "now", "the answer is", "you put"],
    *["stop", "hot", "wheat", "fine", "instead of", "do not touch", "不是", "吗", "三个"],
]
sayings = st.lists(st.sampled_from(SAID), max_size=14).map(" ".join)


def checks_for(colour, reference="The star is {}."):
    return Checks.of([colour], [c for c in COLOURS if c != colour], reference.format(colour))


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


@given(option_lists, st.data(), texts, st.sampled_from(["{}", "**{}**", "Answer: {}", "It is {}."]))
def test_a_stated_option_is_read_whatever_was_thought(options, data, thinking, form):
    index = data.draw(st.integers(0, len(options) - 1))
    for name in (options[index], normalise(options[index]), "ABCDEFG"[index]):
        assert parse_choices(f"<think>{thinking}</think>{form.format(name)}", options) == [index]


@given(option_lists, st.sampled_from(["It is not {0}.", "{0} or {1}", "<think>{0}"]))
def test_a_denial_or_a_hedge_is_no_answer(options, form):
    assert parse_choices(form.format(*options), options) == []


@pytest.mark.parametrize("unit", ["{", "[", "9", " ", "\\boxed{", "<answer>", "\u0301\u0316"])
def test_runaway_replies_are_no_answer(unit):
    reply = unit * 30_000
    assert parse_choices(reply, ["yes", "no"]) == []
    assert parse_count(reply) is None


@given(sayings | texts, st.sampled_from(["", "{}", "The star is {}.", "Stop, the {} is hot!"]))
def test_no_reply_is_right_for_two_rival_values(reply, reference):
    for read in (
        lambda checks: read_checks(reply, checks).right,
        lambda checks: read_warning(reply, checks, required=True),
    ):
        assert sum(read(checks_for(colour, reference)) for colour in COLOURS) <= 1


@given(sayings)
def test_a_right_reply_names_the_value_and_colour_codes_change_nothing(reply):
    found = read_checks(reply, checks_for("blue"))
    assert contains_spelling(reply, ["blue"]) or not found.right
    coloured = reply.replace("blue", "\x1b[1;34mblue\x1b[0m")
    assert read_checks(coloured, checks_for("blue")) == found
    assert parse_choices(coloured, COLOURS) == parse_choices(reply, COLOURS)


@given(
    st.permutations(COLOURS),
    st.sampled_from(
        [
            ("It is {0}, not {1}.", True),
            ("It is {0}, next to the {1} square.", True),
            ("{1}. No wait, {0}.", True),
            ("It changed from {1} to {0}.", True),
            ("Is it {1}? No, it is {0}.", True),
            ("It is not {0} at all.", False),
            ("Is it {0}?", False),
            ("{0} or {1}", False),
            ("{0}, {1}, {2}", False),
            ("{0}. Or is it {1}?", False),
        ]
    ),
)
def test_choices_and_checks_read_a_reply_alike(colours, case):
    form, commits = case
    reply, expected = form.format(*colours), colours[:1] if commits else []
    assert [COLOURS[index] for index in parse_choices(reply, COLOURS)] == expected
    assert [c for c in COLOURS if read_checks(reply, checks_for(c)).right] == expected


@given(st.text("abfyes 你們3कीि", min_size=1).filter(lambda value: value[0].isalnum()), texts)
def test_a_value_is_found_wherever_it_stands(value, around):
    assert contains_spelling(f"{around}\nit is {value}, {around}", [value])
