"""The suite's sound, checked by a listener that shares no measure with the generator."""

import io
import re
import wave
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import pytest
from huggingface_hub import DatasetCard
from scipy.ndimage import uniform_filter1d

import avdialog
from avdialog.base.errors import InputError
from avdialog.benchmarks.multi import suite
from avdialog.benchmarks.multi.tasks import CHOICES, TASKS
from avdialog.data.dataset import read_index
from avdialog.media.sound import Sound
from avdialog.models.registry import open_voice
from avdialog.synth import prosody

RATE = 16000
FRAME = 320
VOICED = CHOICES[1:]
WORDS = {
    "higher": "higher|音调[更变]高",
    "lower": "lower pitch|音调[更变]低",
    "faster": "faster|语速[更变]快",
    "slower": "slow|语速[更变]慢",
    "louder": "louder|音量[更变]大",
    "quieter": "quiet|音量[更变]小",
    "pause": "a long pause|中间有长停顿",
}


def samples(row):
    with wave.open(io.BytesIO(row["wav"])) as file:
        assert (file.getframerate(), file.getnchannels()) == (RATE, 1)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def framed(sound):
    return sound[: len(sound) // FRAME * FRAME].reshape(-1, FRAME)


def readings(sound):
    """What comes before and after the longest pure tone of 1 kHz."""
    power = np.abs(np.fft.rfft(framed(sound))) ** 2
    pure = power[:, 1000 * FRAME // RATE] > 0.95 * power.sum(axis=1) + 1e-9
    start = int(np.convolve(pure, np.ones(8), "valid").argmax())
    return sound[: (start - 5) * FRAME], sound[(start + 15) * FRAME :]


def describe(sound):
    """Time spent sounding, upper level, the longest silence, and harmonics by quarter semitone."""
    level = framed(sound).std(axis=1)
    sounding = np.flatnonzero(level > level.max() / 100)
    # The same moments of the sentence, whatever its pace.
    moments = sounding[np.linspace(0, len(sounding) - 1, 60).astype(int)]
    windows = np.pad(sound, (FRAME, 2 * FRAME))[moments[:, None] * FRAME + np.arange(3 * FRAME)]
    spectra = np.abs(np.fft.rfft(windows * np.hanning(3 * FRAME), 4096)) ** 0.5
    hertz = 60 * 2 ** (np.arange(200) / 48)
    peaks = spectra[:, np.rint(hertz * 4096 / RATE).astype(int)]
    peaks -= uniform_filter1d(peaks, 25)
    silence = np.diff(sounding).max() * FRAME / RATE
    return len(sounding), np.percentile(level[sounding], 75), silence, peaks


def hear(sound):
    first, second = map(describe, readings(sound))
    length, level = (second[n] / first[n] for n in range(2))
    semitones = max(range(-24, 25), key=lambda n: (np.roll(first[3], n, 1) * second[3]).sum()) / 4
    found = {
        "higher": semitones > 2,
        "lower": semitones < -2,
        "faster": length < 0.87,
        "slower": length > 1.2,
        "louder": level > 1.6,
        "quieter": level < 0.63,
        "pause": second[2] > 0.8,
    }
    return {cue for cue, there in found.items() if there}


def named(text):
    return {cue for cue, words in WORDS.items() if re.search(words, text)}


def solve(row):
    """From the sound, the context and the options alone."""
    heard = hear(samples(row))
    if not row["context"]:
        assert heard <= set().union(*map(named, row["options"]))
        return [option for option in row["options"] if named(option) <= heard]
    rules = re.split("[.。]", row["context"])
    return [o for o in row["options"] if any(o in rule and named(rule) == heard for rule in rules)]


def with_wavs(group, lang, voice):
    pairs = zip(suite.rows(group, [lang]), suite.recordings(group, lang, voice), strict=True)
    return [row | {"wav": wav} for row, wav in pairs]


def spoken(task, size, voice, seed=0):
    langs = suite.languages(task, voice)
    groups = suite.groups(task, size, seed, langs)
    return [row for group in groups for lang in langs for row in with_wavs(group, lang, voice)]


@dataclass
class Buzz:
    """A voice of one note. Its `hoarse` speakers only hiss."""

    hoarse: tuple = ()
    fluent: dict = field(default_factory=lambda: {"en": "words"})
    name: str = "buzz"

    def fluency(self, lang):
        return self.fluent.get(lang)

    def speak(self, text, *, speaker=0, pitch=1.0, rate=1.0, lang="en"):
        time = np.arange(RATE // 2) / RATE
        note = sum(np.sin(2 * np.pi * 130 * pitch * n * time) / n for n in (1, 2, 3)) / 4
        hiss = np.random.default_rng(0).uniform(-0.3, 0.3, len(time))
        sound = np.pad(hiss if speaker in self.hoarse else note, 2000)
        return Sound(sound.astype(np.float32)[None], RATE)


@pytest.fixture(scope="module")
def by_espeak():
    voice = open_voice("espeak")
    return [row for task in VOICED for row in spoken(task, 42, voice)]


@pytest.mark.slow
def test_a_listener_gets_every_item_of_espeak_right(by_espeak):
    assert {(row["lang"], row["difficulty"]) for row in by_espeak} == {
        (lang, level) for lang in ("en", "zh") for level in ("easy", "hard")
    }
    assert [solve(row) for row in by_espeak] == [row["answer"] for row in by_espeak]


@pytest.mark.slow
def test_a_groups_clips_have_one_length_and_one_first_reading_and_do_not_clip(by_espeak):
    seen = defaultdict(set)
    for row in by_espeak:
        sound = samples(row)
        assert 0.05 < np.abs(sound).max() < 0.96
        key = row["task"], row["group_id"], row["lang"]
        seen[key].add((len(sound), readings(sound)[0].tobytes()))
    assert set(map(len, seen.values())) == {1}


@pytest.mark.slow
def test_a_listener_gets_pipers_items_right():
    voice = open_voice("piper:en_US-ljspeech-medium")
    rows = spoken("paralinguistic", 6, voice) + spoken("style_inference", 4, voice)
    assert {row["lang"] for row in rows} == {"en"}
    assert [solve(row) for row in rows] == [row["answer"] for row in rows]


@pytest.mark.slow
def test_a_take_that_misses_is_replaced():
    [group] = suite.groups("paralinguistic", 1, 0, ["en"])
    rows = with_wavs(group, "en", Buzz(hoarse=(group.speaker,)))
    assert [solve(row) for row in rows] == [row["answer"] for row in rows]


@pytest.mark.slow
def test_a_voice_with_no_good_take_is_refused():
    with pytest.raises(InputError, match=r"voice buzz gave no take.*no pitch.*"):
        spoken("paralinguistic", 1, Buzz(hoarse=range(20)))


@pytest.mark.parametrize(
    ("made", "wanted", "cause"),
    [
        (["higher"], ["lower"], "pitch moved +4.0"),
        (["faster", "lower"], ["faster"], "pitch moved -4.0"),
        ([], ["slower"], "rate became x1.00"),
        (["louder", "slower"], ["louder"], "rate became x0."),
        (["pause", "quieter"], ["pause"], "level moved -8.0"),
        (["louder", "pause"], ["louder"], "pause of 1.2 s"),
        ([], ["pause"], "pause lasts 0.1 s"),
    ],
)
def test_a_reading_misses_when_its_cue_is_absent_or_another_moved(made, wanted, cause):
    clauses = [prosody.trim_silence(Buzz().speak("la"))] * 2
    plain, altered = (
        prosody.measure(prosody.apply_change(clauses, prosody.change_of_cues(cues)))
        for cues in ([], made)
    )
    assert prosody.find_mismatch(plain, altered, prosody.change_of_cues(made)) is None
    assert cause in prosody.find_mismatch(plain, altered, prosody.change_of_cues(wanted))


@pytest.mark.parametrize(
    ("chinese", "kept", "note"),
    [
        ("words", TASKS, ""),
        ("sounds", TASKS[1:], "so emotion_recognition has no Chinese items"),
        (None, ("dialogue", "memory"), "buzz cannot speak Chinese"),
    ],
)
def test_what_a_voice_cannot_say_is_left_out_and_noted(chinese, kept, note):
    voice = Buzz(fluent={"en": "words", "zh": chinese})
    assert tuple(task for task in TASKS if "zh" in suite.languages(task, voice)) == kept
    assert all("en" in suite.languages(task, voice) for task in TASKS)
    assert [note in found for found in suite.notes(voice)] == [True] * bool(note)


@pytest.mark.slow
def test_the_smallest_build_has_every_task_a_card_and_its_notes(tmp_path, capsys):
    sizes = avdialog.build("multi_open", tmp_path / "d", size=1)
    assert sizes == dict(zip(TASKS, (1, 6, 6, 6, 2, 10), strict=True))
    source = read_index(tmp_path / "d").source
    synthetic, left_out = source.notes
    assert ("laughter" in synthetic, source.voice) == (True, "espeak-ng")
    assert left_out in capsys.readouterr().err
    card = DatasetCard.load(tmp_path / "d" / "README.md")
    assert card.data["language"] == ["en", "zh"]
    for part in (*source.notes, "not MULTI-Bench", "Do not train", "## What it cannot test"):
        assert part in card.text
