import json
import subprocess
import sys
from itertools import combinations_with_replacement, pairwise

import numpy as np
import pytest

from avdialog.base.errors import InputError, ItemError
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.mining.records import Drop
from avdialog.mining.soundtrack import SoundtrackReader
from avdialog.mining.transcribe import TranscriptionSettings, VideoTranscriber, pack_windows
from avdialog.models.asr.whisper import ends_in_loop, first_frames, group_words, join_words
from avdialog.models.audio.vad import RATE, SileroVad
from support.cases import CASES, needs_cases
from support.talks import JOHN, LINES, LJ, MAN, ignore, listener, recording, say, talk

slow = pytest.mark.slow


def reason(samples):
    with pytest.raises(Drop) as drop:
        listener().listen(recording(samples), ignore)
    return drop.value.reason


@pytest.mark.parametrize("seed", range(5))
def test_windows_hold_all_speech_once_and_map_back_to_its_sample(seed):
    random = np.random.default_rng(seed)
    numbered = np.arange(40 * RATE, dtype=np.float32)
    speech = [tuple(span) for span in np.sort(random.uniform(0, 39, 10)).reshape(-1, 2)]
    pieces = np.split(numbered, np.sort(random.integers(0, len(numbered), 9)))
    windows = list(pack_windows(SoundtrackReader(pieces), speech, 4 * RATE))
    held = np.concatenate([window.sound for window in windows])
    assert (np.diff(held) > 0).all()
    for start, end in speech:
        assert np.isin(numbered[int(start * RATE) : int(end * RATE)], held).all()
    for window in windows:
        assert len(window.sound) <= 4 * RATE
        at = random.integers(len(window.sound))
        assert round(window.clock(at / RATE) * RATE) == window.sound[at]
        halves = window.split(window.clock(max(1, at) / RATE))
        assert np.array_equal(np.concatenate([half.sound for half in halves]), window.sound)


def test_the_alignment_is_the_best_of_all():
    for scores in np.random.default_rng(0).normal(size=(10, 3, 6)):

        def total(starts, scores=scores):
            return sum(scores[n, a:b].sum() for n, (a, b) in enumerate(pairwise([*starts, 6])))

        best = max(total([0, *rest]) for rest in combinations_with_replacement(range(7), 2))
        assert total(first_frames(scores)) == pytest.approx(best)


@pytest.mark.parametrize(
    ("pieces", "words"),
    [
        ([" It", "'s", " 3", ".", "5", ",", ' "', "ok", '"'], ["It's", "3.5,", '"ok"']),
        (["我", "喜欢", "，", "苹", "果", "。"], ["我", "喜欢，", "苹", "果。"]),
        ([" 안", "녕", " 하", "세요"], ["안녕", "하세요"]),
    ],
)
def test_tokens_become_words_and_join_again(pieces, words):
    assert [text for *_, text in group_words([(0, 0, piece) for piece in pieces])] == words
    assert join_words(words) == "".join(pieces).strip()


def test_emphasis_is_no_loop():
    assert not ends_in_loop([*range(50), *[1, 2] * 5])
    assert ends_in_loop([*range(50), *[1, 2] * 12])
    assert ends_in_loop([*range(9)] * 4)


@slow
@pytest.mark.parametrize("gain", [1, 0.01])
def test_the_vad_finds_onsets_at_any_level_in_any_pieces(gain):
    samples, spans = talk(LJ, JOHN, lines=LINES[:4], gap=1)
    samples, vad = samples * gain, SileroVad()
    found = vad.spans([samples])
    for start, end in spans:
        assert min(abs(onset - start) for onset, _ in found) < 0.1
        assert min(abs(offset - end) for _, offset in found) < 0.1
    assert vad.spans(np.array_split(samples, 77)) == found
    stereo = Sound(np.stack([samples, samples]), RATE).resampled(24_000)
    assert vad.spans(stereo.mono().resampled(RATE).samples)[0] == pytest.approx(found[0], abs=0.05)


@slow
def test_the_vad_imports_no_torch_and_refuses_what_is_no_sound():
    code = "import sys; from avdialog.models.audio.vad import SileroVad; SileroVad(); "
    code += "exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
    assert SileroVad().spans([]) == []
    with pytest.raises(ItemError, match="not numbers"):
        SileroVad().spans([np.full(900, np.nan, np.float32)])


@slow
def test_words_lie_in_their_lines_across_long_pauses():
    samples, spans = talk(LJ, JOHN, lines=LINES[:3], gap=9)
    told = []
    heard = listener().listen(recording(samples), told.append)
    assert json.loads(json.dumps(heard)) == heard
    assert (heard["lang"], heard["lost"], told[-1]) == ("en", [], 1)
    for (start, end), line in zip(spans, LINES, strict=False):
        own = [
            w["text"] for w in heard["words"] if start - 0.1 < w["start"] <= w["end"] < end + 0.1
        ]
        assert len(own) == len(line.split())
        assert own[-1].strip(".?") == line.split()[-1].strip(".?")


@slow
def test_chinese(monkeypatch):
    monkeypatch.setattr(listener()._whisper, "languages", lambda window: {"zh": 1.0})
    samples, [(start, end)] = talk("cmn-latn-pinyin", lines=["你好，我们今天去北京。"])
    words = listener().listen(recording(samples), ignore)["words"]
    text = join_words([word["text"] for word in words])
    assert len(words) > 3
    assert "北" in text
    assert not {" ", "\ufffd"} & set(text)
    assert all(start - 0.1 < word["start"] <= word["end"] < end + 0.2 for word in words)


@slow
def test_too_little_speech():
    assert reason(np.zeros(3 * RATE)) == "no_speech"
    assert reason(np.random.default_rng(0).normal(0, 0.01, 5 * RATE)) == "no_speech"
    assert reason(np.pad(say(MAN, LINES[0]), (0, 30 * RATE))) == "no_speech"


@slow
@needs_cases
def test_recorded_german_is_dropped():
    paths = sorted((CASES / "speech" / "emodb").glob("*N*.wav"))[:3]
    assert (
        reason(np.hstack([load_sound(MediaFile("x", p)).samples[0] for p in paths])) == "language"
    )


@slow
def test_a_language_that_is_not_wanted(monkeypatch):
    monkeypatch.setattr(listener(), "_language_codes", ("zh",))
    assert reason(say(LJ, LINES[0])) == "language"


@slow
def test_a_loop_gives_no_words():
    whisper = listener()._whisper
    [word] = whisper._processor.tokenizer.encode(" no", add_special_tokens=False)

    def repeat(module, inputs, output):
        output[..., word] = 1e4

    with whisper._model.proj_out.register_forward_hook(repeat):
        assert reason(say(LJ, LINES[0])) == "asr_loop"


@slow
def test_a_loop_costs_only_its_stretch(monkeypatch):
    samples, spans = talk(LJ, JOHN, lines=LINES[:3], gap=1)
    whisper = listener()._whisper
    real = whisper.words
    # The whole window loops. So does the last of the parts that it is then tried in.
    loops = iter([True, False, True])
    monkeypatch.setattr(whisper, "words", lambda *given: None if next(loops) else real(*given))
    monkeypatch.setattr("avdialog.mining.transcribe._SHORTEST_HALVED", 8)
    monkeypatch.setattr(listener(), "_settings", TranscriptionSettings(max_loop_share=0.7))
    heard = listener().listen(recording(samples), ignore)
    [(start, end)] = heard["lost"]
    assert spans[0][1] < start < spans[2][0] < spans[2][1] < end
    assert heard["words"][0]["text"] == "Good"
    assert heard["words"][-1]["end"] <= start


@slow
def test_bad_settings():
    with pytest.raises(InputError, match="need a local Whisper"):
        VideoTranscriber(TranscriptionSettings(whisper="openai:whisper-1"))
    with pytest.raises(InputError, match='language "english"'):
        VideoTranscriber(
            TranscriptionSettings(whisper="hf:openai/whisper-tiny", languages=["english"])
        )
