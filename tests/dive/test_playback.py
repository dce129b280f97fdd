"""When speech would be heard."""

import random
from contextlib import closing
from itertools import pairwise

import numpy as np
import pytest

from avdialog.base.errors import ItemError
from avdialog.media.wav import parse_wav
from avdialog.protocols.duplex import playback as module
from avdialog.protocols.duplex.clocks import LagHistogram
from avdialog.protocols.duplex.playback import Playback
from support.streams import tone

RATE = 8000


def loud(seconds, rate=RATE):
    return (tone(seconds, rate) * 32767).astype("<i2").tobytes()


def quiet(seconds):
    return bytes(2 * round(seconds * RATE))


class Scripted(Playback):
    def __init__(self):
        self.time = 0
        super().__init__(lambda: self.time, 10)

    def at(self, time):
        self.time = time
        return self

    def said(self):
        return [tuple(each.values()) for each in self.heard().utterances]


@pytest.fixture
def out():
    with closing(Scripted()) as playback:
        yield playback


def test_a_burst_plays_out_and_the_next_response_waits_for_it(out):
    out.at(1).play("a", loud(10), RATE)
    out.at(2).play("b", loud(1, 24_000), 24_000)
    out.caption("b", "Then.")
    out.at(10.5).play("too late", loud(1), RATE)
    assert out.said() == [(1, 11, ""), (11, 12, "Then.")]
    heard = out.heard()
    samples = parse_wav(heard.wav).decode().samples[0]
    assert heard.wordless == [0]
    assert np.flatnonzero(samples)[[0, -1]] / RATE == pytest.approx([1, 12], abs=0.001)


def test_silence_and_blips_are_removed_and_words_are_shared(out):
    pcm = quiet(1) + loud(0.05) + quiet(1) + loud(1.5) + quiet(0.05) + loud(1.45) + quiet(1)
    out.play("a", pcm + loud(1) + quiet(2), RATE)
    for piece in ("One tw", "o three", " four."):
        out.caption("a", piece)
    assert out.said() == [(2.05, 5.05, "One two three"), (6.05, 7.05, "four.")]


def test_a_transcript_of_silence_is_no_speech(out):
    out.play("a", quiet(2), RATE)
    out.caption("a", "Blue.")
    assert (out.said(), out.heard().wav, out.notes) == ([], None, [module.SOUNDLESS])


def test_an_interruption_keeps_only_what_was_played(out):
    out.at(1).play("a", loud(4), RATE)
    out.caption("a", "one two three four")
    out.play("b", loud(1), RATE)
    out.caption("b", "never")
    assert out.at(3).interrupt() == {"a": 2, "b": 0}
    out.play("a", loud(1), RATE)
    out.caption("a", " five")
    out.at(3.5).play("c", loud(1), RATE)
    out.caption("c", "New.")
    assert out.said() == [(1, 3, "one two"), (3.5, 4.5, "New.")]
    assert parse_wav(out.heard().wav).duration == 4.5


def test_a_transcript_may_trail_an_interruption(out):
    out.play("a", loud(2), RATE)
    out.at(1).interrupt()
    out.caption("a", "one two three four")
    assert out.said() == [(0, 1, "one two")]


def test_text_starts_at_its_first_visible_token(out):
    out.at(1).write("a", "\n ")
    out.at(2).write("a", "one two")
    out.at(2.1).write("a", " three")
    out.at(5).write("b", "一二三四")
    assert out.at(5.8).interrupt() == {}
    out.write("b", "五")
    assert out.said() == [(2, 3.2, "one two three"), (5, 5.8, "一二")]


@pytest.mark.parametrize("seed", range(5))
def test_how_a_burst_is_cut_into_chunks_changes_nothing(seed, out):
    pcm = loud(0.5) + quiet(0.5) + loud(0.5)
    cuts = [0, *sorted(random.Random(seed).sample(range(len(pcm)), 50)), len(pcm)]
    for start, end in pairwise(cuts):
        out.at(1).play("a", pcm[start:end], RATE)
    assert out.said() == [(1, 1.5, ""), (2, 2.5, "")]


def test_an_endless_model_is_bounded(out, monkeypatch):
    second = loud(1)
    for _ in range(500):
        out.play("a", second, RATE)
        out.write("b", "word " * 100)
    assert [each[1] for each in out.said()] == [70, 70]
    assert out.notes == [module.TOO_LONG, module.TOO_WORDY]
    monkeypatch.setattr(module, "MAX_PIECES", 10)
    for number in range(20):
        out.write(str(number), "")
    with pytest.raises(ItemError, match="limit of 10 pieces"):
        out.check()


def test_lags_give_their_worst_and_99th_percentile():
    lags = LagHistogram()
    for seconds in [0.00095] * 98 + [0.01995, 0.49995]:
        lags.add(seconds)
    assert lags.summary() == {"max": 0.5, "p99": 0.02}
