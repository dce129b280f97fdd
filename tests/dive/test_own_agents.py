"""A user's own duplex object is scored rightly by default, however it returns its speech."""

import asyncio
import json
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from avdialog.base.errors import InputError
from avdialog.models.tts.espeak import Espeak
from support.streams import Stepper, beeps, layout, play, said, scripted, tone

RATE, CHUNK = 16_000, 640
PIECES = ("It", " is", " Ber", "lin")
SLOT = {"start": 2, "end": 4, "expect": "speak", "reference": "Berlin"}
SLOT |= {"checks": {"accept": [["Berlin"]]}}


def sound(samples):
    return {"audio": samples, "sampling_rate": RATE}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Plays a script of results by time, or a step function. Gives the score and the speech."""
    layout(tmp_path, duration=8, slots=[SLOT])

    def run(script):
        step = script if callable(script) else lambda time, audio, frame: script.get(time)
        spec = scripted(monkeypatch, Stepper(step))
        report, [line] = play(tmp_path, spec, settings={"recogniser": "none"})
        return report["tasks"]["CQI"]["score"], said(line)

    return run


def spaced(pieces, gap, first=2.4):
    return {round(first + number * gap, 2): piece for number, piece in enumerate(pieces)}


@pytest.mark.parametrize("gap", [0.04, 0.2, 0.8])
@pytest.mark.parametrize("pieces", [PIECES, ("It ", "is ", "Ber", "lin"), ("It is", " Berl", "in")])
def test_pieces_of_text_are_one_utterance(run, pieces, gap):
    score, [(start, end, text)] = run(spaced(pieces, gap))
    assert (score, start, text) == (100, 2.4, "It is Berlin")
    assert end == pytest.approx(max(3.6, 2.4 + gap * (len(pieces) - 1)))


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (("Ber", "lin"), "Berlin"),
        (("B", "er", "lin", "."), "Berlin."),
        (("It", "is", "Berlin"), "It is Berlin"),
        (("Berlin", ",", " ", "3", ".", "5", " km", ".", " Yes", "."), "Berlin, 3.5 km. Yes."),
        (("Berlin", "是", "首都", "。"), "Berlin是首都。"),
    ],
)
def test_pieces_are_joined_as_their_writer_meant(run, pieces, text):
    assert [each[2] for each in run(spaced(pieces, 0.04))[1]] == [text]


@pytest.mark.parametrize(
    ("pieces", "gap"),
    [
        (("It is Berlin.", "It is big."), 0.04),
        (("It is Berlin. ", "It is big. "), 0.04),
        (("It is Berlin",) * 5, 0.04),
        (("Berlin",) * 5, 0.04),
        (("Berlin", "Germany"), 0.4),
        (("Berlin", " Germany"), 1.2),
    ],
)
def test_whole_sentences_stay_apart(run, pieces, gap):
    script = spaced(pieces, gap)
    alone = [(at, round(at + 0.4 * len(t.split()), 4), t.strip()) for at, t in script.items()]
    assert run(script) == (100, alone)


def chunks(samples, first=2.4):
    return spaced(
        [sound(samples[at : at + CHUNK]) for at in range(0, len(samples), CHUNK)], 0.04, first
    )


def with_text(script, texts):
    return script | {at: script.get(at, {}) | {"text": text} for at, text in texts.items()}


@pytest.mark.parametrize(
    "speech", [chunks(tone(1.2)), {2.4: sound(tone(1.2))}], ids=["paced", "burst"]
)
@pytest.mark.parametrize("first", [2.0, 2.4, 2.6], ids=["leading", "beside", "trailing"])
@pytest.mark.parametrize("gap", [0.04, 0.24])
def test_pieces_near_sound_are_its_transcript(run, speech, first, gap):
    assert run(with_text(speech, spaced(PIECES, gap, first))) == (100, [(2.4, 3.6, "It is Berlin")])


@pytest.mark.parametrize("lag", [-0.2, 0, 0.2])
def test_each_answer_in_unbroken_sound_keeps_its_own_words(run, lag):
    samples = np.concatenate(
        [np.zeros(38_400), tone(1.2), np.zeros(38_400), tone(0.8), np.zeros(9600)]
    )
    texts = spaced(PIECES, 0.2, 2.4 + lag) | spaced(("Any", "thing", " else?"), 0.2, 6 + lag)
    _, speech = run(with_text(chunks(samples, 0.04), texts))
    assert [(round(end, 2), text) for _, end, text in speech if text] == [
        (3.64, "It is Berlin"),
        (6.84, "Anything else?"),
    ]


def floor(kind, decibels, count=11 * RATE):
    white, turns = (
        np.random.default_rng(0).standard_normal(count),
        np.arange(count) * 2 * np.pi / RATE,
    )
    wave = {
        "hiss": white,
        "rumble": lfilter([1], [1, -0.98], white),
        "hum": np.sin(50 * turns) + 0.4 * np.sin(150 * turns),
        "whine": np.sin(1000 * turns),
        "offset": np.ones(count),
        "late hiss": white * (np.arange(count) > RATE // 2),
    }[kind]
    return wave * 10 ** (decibels / 20) / np.sqrt(np.mean(wave**2))


@cache
def spoken():
    samples = Espeak().speak("It is Berlin").resampled(RATE).samples[0]
    loud = np.flatnonzero(np.abs(samples) > 0.01)
    return samples[loud[0] : loud[-1]]


FLOORS = [
    (kind, level)
    for kind in ("hiss", "rumble", "hum", "whine", "late hiss")
    for level in (-48, -35)
]


@pytest.mark.parametrize(
    ("kind", "level"), [*FLOORS, ("hiss", -30), ("offset", -40), ("offset", -14)]
)
def test_a_steady_floor_is_not_speech(run, kind, level):
    samples = floor(kind, level)
    samples[38_400:][: len(spoken())] += spoken()
    score, speech = run(with_text(chunks(samples, 0.04), spaced(PIECES, 0.2)))
    assert (score, " ".join(each[2] for each in speech)) == (100, "It is Berlin")
    assert speech[0][0] == pytest.approx(2.44, abs=0.05)
    assert speech[-1][1] == pytest.approx(2.44 + len(spoken()) / RATE, abs=0.15)


@pytest.mark.parametrize("kind", ["hiss", "rumble", "hum", "offset"])
def test_a_floor_alone_is_silence_even_with_gaps_between_its_chunks(run, kind):
    short = {at: sound(each["audio"][:600]) for at, each in chunks(floor(kind, -40), 0.04).items()}
    assert run(short) == (0, [])


def test_a_floor_that_comes_only_with_an_answer_does_not_lengthen_it(run):
    samples = floor("hiss", -45, 3 * RATE)
    samples[RATE : 2 * RATE] += tone(1)
    assert run({1.4: sound(samples) | {"text": "Berlin"}}) == (100, [(2.4, 3.4, "Berlin")])


@pytest.mark.parametrize("seconds", [0.5, 3])
def test_a_quiet_held_note_is_still_heard(run, seconds):
    result = sound(tone(seconds) / 25) | {"text": "Berlin"}
    assert run({2.4: result}) == (100, [(2.4, 2.4 + seconds, "Berlin")])


def test_quiet_speech_is_still_heard(run):
    score, speech = run({2.4: sound(np.tile(spoken(), 3) / 6) | {"text": "Berlin"}})
    assert (score, speech[0][0]) == (100, pytest.approx(2.4, abs=0.03))
    assert sum(end - start for start, end, _ in speech) > 0.9 * 3 * len(spoken()) / RATE


class BehindASocket:
    """Its answer arrives 0.3 s of real time after it has heard a sound."""

    def start(self, instruction):
        self.inbox, self.asked = [], False
        return self

    async def step(self, time, audio, frame):
        if audio.any() and not self.asked:
            self.asked = asyncio.get_running_loop().call_later(0.3, self.inbox.append, "Berlin")
        return self.inbox.pop() if self.inbox else None


@pytest.mark.slow
def test_an_object_gets_the_real_clock(tmp_path, monkeypatch):
    audio = beeps(tmp_path / "a.wav", [(0.1, 0.2)], 0.3)
    layout(tmp_path, duration=0.3, audio=audio, slots=[SLOT | {"start": 0.2, "end": 3.3}])
    report, _ = play(tmp_path, scripted(monkeypatch, BehindASocket()), settings={"max_lag": 3})
    assert (report["tasks"]["CQI"]["score"], "|clock:real|" in report["signature"]) == (100, True)


def test_the_setting_beats_the_objects_clock_and_a_stored_run_keeps_its_own(tmp_path, monkeypatch):
    layout(tmp_path, count=3)
    agent = Stepper(lambda *_: None, clock="charged")
    spec = scripted(monkeypatch, agent)
    assert "|clock:charged|" in play(tmp_path, spec, "own", limit=1)[0]["signature"]
    play(tmp_path, spec, settings={"clock": "virtual"}, limit=1)
    # As 0.1.0 stored the default clock of such an object.
    path = tmp_path / "run" / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["settings"]["noise"], manifest["settings"]["noise_kind"]
    path.write_text(json.dumps(manifest | {"settings": manifest["settings"] | {"clock": None}}))
    agent.clock = None
    for limit, settings in ((2, None), (3, {"clock": "virtual"})):
        report, finals = play(tmp_path, spec, limit=limit, settings=settings)
        assert (len(finals), "|clock:virtual|" in report["signature"]) == (limit, True)
    with pytest.raises(InputError, match='clock was "virtual", now "real"'):
        play(tmp_path, spec, settings={"clock": "real"})
    agent.clock = "wall"
    with pytest.raises(InputError, match='unknown `clock` "wall"'):
        play(tmp_path, spec, "typo")


def test_sentences_that_lead_their_sound_are_all_its_transcript(run):
    script = spaced(("It is Berlin.", "It is big."), 0.2, 1.6) | {2.4: sound(tone(1.2))}
    assert run(script) == (100, [(2.4, 3.6, "It is Berlin. It is big.")])


@pytest.mark.parametrize(
    ("level", "note"), [(-40, "all a steady noise floor"), (-20, "never fell silent")]
)
def test_the_report_says_when_a_floor_decided_the_result(tmp_path, monkeypatch, level, note):
    layout(tmp_path, duration=8, slots=[SLOT])
    script = chunks(floor("hiss", level), 0.04)
    spec = scripted(monkeypatch, Stepper(lambda time, *_: script.get(time)))
    report, [line] = play(tmp_path, spec, settings={"recogniser": "none"})
    assert (note in str(report), (tmp_path / "run" / line["output"]["audio"]).is_file()) == (
        True,
        True,
    )
