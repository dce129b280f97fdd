from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from avdialog.synth.rng import StableRandom


@given(st.integers(0, 2**128), st.integers(1, 9), st.integers(1, 40))
def test_any_first_turns_of_a_deal_are_balanced(seed, cards, turns):
    counts = Counter(StableRandom(seed).deal(turn, range(cards)) for turn in range(turns))
    assert {counts[card] for card in range(cards)} <= {turns // cards, -(-turns // cards)}


def test_a_fork_ignores_what_its_parent_drew():
    used = StableRandom(3)
    used.shuffled(range(10))
    assert used.fork("a").uniform(0, 1) == StableRandom(3).fork("a").uniform(0, 1)


def test_keys_do_not_run_together():
    assert StableRandom(1, 23).uniform(0, 1) != StableRandom(12, 3).uniform(0, 1)


def test_every_bit_of_a_long_seed_counts():
    assert len({StableRandom(1 << bit).uniform(0, 1) for bit in range(128)}) == 128


def test_integers_include_both_ends():
    rng = StableRandom(0)
    assert {rng.integer(2, 4) for _ in range(60)} == {2, 3, 4}


def test_impossible_draws_are_refused():
    with pytest.raises(ValueError, match="no integer"):
        StableRandom(0).pick([])
    with pytest.raises(ValueError, match="3 of 2"):
        StableRandom(0).sample("ab", 3)
