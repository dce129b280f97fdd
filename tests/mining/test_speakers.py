import json
import tracemalloc
from functools import cache
from itertools import pairwise, product

import numpy as np
import pytest

from avdialog.base.errors import InputError, ItemError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.mining.diarize import Diariser, SpeakerSettings, read_rttm
from avdialog.mining.records import Drop
from avdialog.mining.turns import Doubt, SpeakerSegment, build_conversations
from avdialog.mining.voices import WindowEmbeddings, best_path, extend_to_onsets, split_voices
from avdialog.models.asr.whisper import TimedWord
from avdialog.models.audio.speaker_embeddings import SpeakerEmbedder
from avdialog.models.audio.vad import RATE, SileroVad
from support.cases import CASES, needs_cases
from support.talks import JOHN, LINES, LJ, MAN, WOMAN, ignore, listener, recording, talk

slow = pytest.mark.slow
AMI = CASES / "speech" / "ami"
BROKEN = f"python:{__file__}:broken"


def broken():
    return lambda windows, rate: windows[:1]


@cache
def diariser():
    return Diariser(SpeakerSettings(speaker_device="cpu"))


def heard_in(speech, duration):
    """Stage 2's result, with one word for each span."""
    words = [{"start": start, "end": end, "text": "word"} for start, end in speech]
    return {"duration": duration, "speech": speech, "words": words}


def split(samples):
    heard = heard_in(SileroVad().spans([samples.astype(np.float32)]), len(samples) / RATE)
    return diariser().turns(recording(samples), heard, None, ignore)


def verdict(samples):
    try:
        found = split(samples)["conversations"]
    except Drop as drop:
        return drop.reason
    return "doubt" if all(each["doubts"] for each in found) else "clean"


def during(spans, times):
    return np.any([(times >= start) & (times < end) for start, end, *_ in spans], axis=0)


def supplied(tmp_path, *spans):
    path = tmp_path / "talk.rttm"
    path.write_text("".join(f"SPEAKER x 1 {a} {b - a} <NA> <NA> {who}\n" for a, b, who in spans))
    heard = heard_in([span[:2] for span in spans], 60)
    unused = Diariser(SpeakerSettings(speaker_model=BROKEN))
    return unused.turns(MediaFile("talk.mp4", b""), heard, path, ignore)["conversations"]


def test_the_path_is_the_best_of_all():
    random = np.random.default_rng(0)
    for leans, costs in zip(random.normal(size=(20, 5)), random.random((20, 5)), strict=True):

        def total(sides, leans=leans, costs=costs):
            return leans @ sides - costs[1:] @ np.abs(np.diff(sides))

        best = max(map(total, product((0, 1), repeat=5)))
        assert total(best_path(leans, costs)) == pytest.approx(best)


@slow
def test_an_hour_of_windows_is_divided_in_little_memory():
    random = np.random.default_rng(0)
    starts, who = np.arange(14_400) / 4, np.arange(14_400) // 40 % 5 == 0
    vectors = random.normal(size=(2, 64))[who.astype(int)] + random.normal(size=(len(who), 64)) / 2
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    tracemalloc.start()
    pair = split_voices(WindowEmbeddings(np.stack([starts, starts + 1.6], axis=1), vectors))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert ((pair.lean(vectors) > 0) == who).mean() in (0, 1)


def test_conversations_end_at_silences_and_at_what_was_lost():
    segments = [
        SpeakerSegment(at, at + 2, "AB"[n % 2]) for n, at in enumerate([0, 3, 6, 9, 30, 33, 36])
    ]
    words = [TimedWord(start, end, f"w{start}") for start, end, _ in segments]
    found = build_conversations(segments, words, [(5.5, 8.5)], [Doubt("Hm", (33, 34))], 10)
    texts = [[turn["text"] for turn in each["turns"]] for each in found]
    assert texts == [["w0", "w3"], ["w9"], ["w30", "w33", "w36"]]
    assert [each["doubts"] for each in found] == [[], [], ["Hm (at 0:33 of the source video)."]]


@pytest.mark.parametrize(("length", "doubts"), [(0.5, 0), (2, 1)])
def test_speech_without_words_takes_no_turn(length, doubts):
    segments = [
        SpeakerSegment(0, 1, "A"),
        SpeakerSegment(2, 2 + length, "B"),
        SpeakerSegment(5, 6, "A"),
    ]
    [found] = build_conversations(
        segments, [TimedWord(0, 1, "你"), TimedWord(5, 6, "好")], [], [], 10
    )
    assert found["turns"] == [{"speaker": "A", "start": 0, "end": 6, "text": "你好"}]
    assert len(found["doubts"]) == doubts


def test_a_turn_starts_at_a_sound_that_the_vad_missed():
    levels = np.repeat([1, 0, 0.5, 0, 1], [50, 35, 10, 5, 50])
    assert extend_to_onsets([SpeakerSegment(0, 1, "A"), SpeakerSegment(2, 3, "B")], levels)[
        1
    ].start == pytest.approx(1.7)


def test_an_rttm_file_decides_the_turns(tmp_path):
    [found] = supplied(tmp_path, (0, 4, "z"), (1, 1.2, "y"), (3.5, 8, "y"), (9, 12, "z"))
    turns = [(turn["speaker"], turn["start"], turn["end"]) for turn in found["turns"]]
    assert (turns, found["doubts"]) == ([("A", 0, 3.5), ("B", 3.5, 8), ("A", 9, 12)], [])


@pytest.mark.parametrize(
    ("speakers", "reason"),
    [
        ("aaa", "one_speaker"),
        ("a" * 10 + "b", "one_speaker"),
        ("abc", "many_speakers"),
        ("aab", "too_few_turns"),
    ],
)
def test_drops_by_an_rttm_file(tmp_path, speakers, reason):
    with pytest.raises(Drop, match=reason):
        supplied(tmp_path, *((3 * n, 3 * n + 2, who) for n, who in enumerate(speakers)))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (";; nothing", "no SPEAKER line"),
        ("\nSPEAKER x 1 0 1", "line 2: no start"),
        ("SPEAKER x 1 nan 1 - - a", "line 1: no start"),
        ("SPEAKER x 1 2 -1 - - a", "line 1: no start"),
        ("SPEAKER x 1 1500 900 - - a", "ends at 2400 s"),
        ("SPEAKER x 1 0 1 - - a\nSPEAKER y 1 0 1 - - a", 'none is called "talk"'),
    ],
)
def test_bad_rttm_files(tmp_path, text, problem):
    (tmp_path / "a.rttm").write_text(text)
    with pytest.raises(InputError, match=problem):
        read_rttm(tmp_path / "a.rttm", "talk", 30)


def test_a_speaker_model_that_is_unknown_or_misbehaves():
    with pytest.raises(InputError, match='did you mean "resemblyzer"'):
        SpeakerEmbedder("resemblizer")
    with pytest.raises(ItemError, match="one vector"):
        SpeakerEmbedder(BROKEN).embed(np.ones((2, 9), np.float32))


@slow
def test_an_x_vector_model(tmp_path):
    from transformers import Wav2Vec2FeatureExtractor, WavLMConfig, WavLMForXVector

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = WavLMConfig(**sizes, conv_dim=[4] * 7, tdnn_dim=[4] * 5, xvector_output_dim=6)
    WavLMForXVector(config).save_pretrained(tmp_path)
    Wav2Vec2FeatureExtractor().save_pretrained(tmp_path)
    windows = np.random.default_rng(0).normal(size=(3, 25_600)).astype(np.float32)
    assert SpeakerEmbedder(f"hf:{tmp_path}", "cpu").embed(windows).shape == (3, 6)
    with pytest.raises(InputError, match="not an x-vector"):
        SpeakerEmbedder("hf:openai/whisper-tiny")
    with pytest.raises(InputError, match="Resemblyzer's weights"):
        SpeakerEmbedder(f"resemblyzer:{tmp_path / 'config.json'}")


@slow
@pytest.mark.parametrize(
    ("voices", "gains", "noise"),
    [
        ((LJ, JOHN), {LJ: 0.3}, 0.1),
        ((MAN, WOMAN), {}, 0),
        ((JOHN, "en-us"), {}, 0),
    ],
    ids=["uneven and noisy", "espeak", "two men"],
)
def test_no_turn_starts_after_its_first_sound(voices, gains, noise):
    samples, spans = talk(*voices, gains=gains)
    samples = samples + np.random.default_rng(0).normal(0, noise * samples.std(), len(samples))
    [found] = split(samples)["conversations"]
    assert [turn["speaker"] for turn in found["turns"]] == list("ABABAB")
    for turn, (start, _) in zip(found["turns"], spans, strict=True):
        assert start - 0.3 < turn["start"] < start + 0.1


@slow
def test_two_voices_in_one_span_of_speech():
    samples, spans = talk(LJ, JOHN, lines=LINES[2:], gap=0.02)
    heard = listener().listen(recording(samples), ignore)
    assert any(start < spans[0][1] < spans[1][0] < end for start, end in heard["speech"])
    result = diariser().turns(recording(samples), heard, None, ignore)
    assert json.loads(json.dumps(result)) == result
    turns = result["conversations"][0]["turns"]
    assert [turn["text"].split()[0] for turn in turns] == ["What", "I", "That", "Then"]
    assert all(one["end"] <= two["start"] for one, two in pairwise(turns))


@slow
def test_one_voice_and_three():
    assert verdict(talk(LJ)[0]) == verdict(talk(WOMAN)[0]) == "one_speaker"
    assert verdict(talk(LJ, lines=["Good morning."])[0]) == "one_speaker"
    assert verdict(talk(LJ, JOHN, WOMAN)[0]) in ("many_speakers", "doubt")


@slow
@needs_cases
@pytest.mark.parametrize("name", ["dev00", "dev01"])
def test_the_right_speaker_in_a_meeting(name):
    file = MediaFile(name, AMI / f"{name}.wav")
    heard = listener().listen(file, ignore)
    result = diariser().turns(file, heard, None, ignore)
    assert [each["doubts"] for each in result["conversations"]] == [[]]
    times = np.arange(3000) / 100
    one, two = (during(s, times) for s in read_rttm(AMI / f"{name}.rttm", name, 30).values())
    first = during([each for each in result["segments"] if each[2] == "A"], times)
    assert (first == one)[during(heard["speech"], times) & (one != two)].mean() >= 0.9


@slow
@needs_cases
def test_a_meeting_of_four_and_one_speaker_alone():
    four, two = (load_sound(MediaFile(n, AMI / f"{n}.wav")).samples[0] for n in ("tst00", "dev00"))
    assert verdict(four) in ("many_speakers", "doubt")
    times = np.arange(len(two)) / RATE
    main, other = (during(s, times) for s in read_rttm(AMI / "dev00.rttm", "dev00", 30).values())
    assert verdict(two[main & ~other]) == "one_speaker"
