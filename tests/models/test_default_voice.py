"""The default voice: its phonemes, its download and its sound, and the bundled Chinese voice."""

import hashlib
import json
import subprocess
import sys
import tomllib

import numpy as np
import pytest
from aiohttp import web

import avdialog
from avdialog.base.errors import InputError, UnavailableError
from avdialog.models.registry import open_voice, read_voice, voice_files, voice_from
from avdialog.models.tts import default
from avdialog.models.tts.phonemes import sentence_phonemes
from avdialog.models.tts.settings import CHINESE_VOICE, DEFAULT_VOICE
from support.commands import cli
from support.dialogues import LIGHT, Cast, dialogue, tone, write_items

TEXT = "The kettle is on the table."
FOLDER = "/rhasspy/piper-voices/resolve/main/en/en_US/x/low/en_US-x-low.onnx"


@pytest.fixture
def small_voice(hub, monkeypatch):
    """A Hub that serves a default voice of one speaker, whose files are a few bytes."""
    hub.files |= {FOLDER: b"model", f"{FOLDER}.json": b"config"}
    hashes = (hashlib.sha256(data).hexdigest() for data in (b"model", b"config"))
    monkeypatch.setattr(default, "_MODELS", (default._Model("en_US-x-low", *hashes),))
    return hub


@pytest.fixture(autouse=True)
def _nothing_downloaded_yet():
    default._paths.cache_clear()


@pytest.mark.parametrize(
    ("text", "marks"),
    [
        ("Hello, world! Is it 3:30 or 4.5?", [",!", "?"]),
        ("Dr. Lee met Mr. Smith, e.g. at last.", [",."]),
        ('She said "stop." Then: nothing; really — nothing', [".", ":;;"]),
        ("Wait... what?!", [".", "?"]),
        ("-v x --help", [""]),
    ],
)
def test_phonemes_keep_the_punctuation_that_ends_a_clause(text, marks):
    sentences = sentence_phonemes(text, "en")
    assert ["".join(c for c in each if c in ".,!?;:") for each in sentences] == marks


@pytest.mark.parametrize("language", ["en", "de"])
def test_phonemes_are_those_of_pipers_own_package(language):
    theirs = pytest.importorskip("piper.phonemize_espeak").EspeakPhonemizer()
    text = {"en": "Tom was here, with 23 keys. Is it wheat?", "de": "Gut, das Wetter ist schön."}
    expected = ["".join(each).strip() for each in theirs.phonemize(language, text[language])]
    assert sentence_phonemes(text[language], language) == expected


def test_it_is_downloaded_once_and_then_needs_no_hub(small_voice):
    voice = open_voice(DEFAULT_VOICE, check=False)
    assert (voice.name, voice.fluency("en"), voice.fluency("zh")) == ("piper-en", "words", None)
    assert small_voice.asked == []
    voice.check()
    assert small_voice.asked
    small_voice.asked.clear()
    default._paths.cache_clear()
    open_voice(DEFAULT_VOICE)
    assert small_voice.asked == []


def test_a_damaged_copy_is_fetched_again_and_other_bytes_are_refused(small_voice):
    def damage():
        default._paths(default._MODELS[0])[1].write_bytes(b"mod")
        default._paths.cache_clear()

    damage()
    assert default._paths(default._MODELS[0])[1].read_bytes() == b"model"
    damage()
    small_voice.files[FOLDER] = b"another voice"
    with pytest.raises(UnavailableError, match="another SHA-256"):
        open_voice(DEFAULT_VOICE)


def test_a_failed_download_stops_each_command_before_any_request(hub, server, tmp_path):
    cast, talks = Cast(server, tmp_path), write_items(tmp_path / "talks", [dialogue(0)])
    options = {"data": talks, "user": "openai:user", "settings": LIGHT}
    for command in (
        lambda: avdialog.build("turn_taking_open", tmp_path / "built", size=1),
        lambda: avdialog.run("avi", "openai:m", tmp_path / "a", tasks="ASQA", limit=1),
        lambda: avdialog.run("multi", cast.speaker, tmp_path / "b", **options),
    ):
        with pytest.raises(UnavailableError, match=r"(?s)cannot be downloaded.*--voice espeak"):
            command()
    assert not server.bodies
    assert not (tmp_path / "built").exists()
    report = avdialog.run("avi", "openai:m", tmp_path / "a", tasks="ASQA", limit=1, voice="espeak")
    assert (report["complete"], "|voice:espeak-ng|" in report["signature"]) == (True, True)


def test_what_reads_no_sound_needs_no_download(hub, server, tmp_path):
    talk = {"tasks": "dialogue", "limit": 1, "user": "openai:user", "settings": LIGHT}
    speaker = Cast(server, tmp_path).speaker
    assert avdialog.run("multi", speaker, tmp_path / "dry", dry_run=True, **talk)["estimate"]
    ran = avdialog.run("multi", "baseline:random", tmp_path / "run", limit=1, settings=LIGHT)
    assert "|voice:piper-en|" in ran["signature"]
    assert cli("report", tmp_path / "run").exit_code == 0
    (tmp_path / "saved.jsonl").write_text(json.dumps({"key": "VMIC/0", "reply": "{}"}))
    assert avdialog.score("avi", "avi_open", tmp_path / "saved.jsonl", tasks="VMIC")["tasks"]
    assert not hub.asked


def test_the_bundled_voice_sends_only_chinese_to_its_server(small_voice, server):
    assert CHINESE_VOICE in cli("list").stdout
    # Opening it by name would ask the address in the file.
    assert [each.model.partition(":")[0] for each in read_voice(CHINESE_VOICE)] == [
        *("openai", DEFAULT_VOICE)
    ]
    table = tomllib.loads(voice_files()[CHINESE_VOICE].read_text())
    table["zh"]["base_url"], server.answer = server.url, lambda body: web.Response(body=tone())
    voice = voice_from(table, "the file")
    assert (voice.name, voice.fluency("zh")) == (CHINESE_VOICE, "words")
    assert voice.engine_for("en") == open_voice(DEFAULT_VOICE)
    server.bodies.clear()
    for speaker in (0, 1):
        voice.speak("今天天气很好。", speaker=speaker, lang="zh")
    assert [body["voice"] for body in server.bodies] == ["uncle_fu", "serena"]
    assert {body["language"] for body in server.bodies} == {"Chinese"}
    server.answer = lambda body: web.Response(body=tone(), headers={"X-Audio-Truncated": "true"})
    with pytest.raises(InputError, match="lacks its end"):
        voice.speak("这句话没有说完。", lang="zh")
    with pytest.raises(InputError, match=CHINESE_VOICE):
        open_voice("piper-en-qwen")


@pytest.mark.slow
def test_its_speakers_are_men_and_women_by_turns_and_repeat_without_pipers_package():
    voice = open_voice(DEFAULT_VOICE)
    said = [voice.speak(TEXT, speaker=number) for number in range(4)]
    man, woman, deeper_man, deeper_woman = map(median_pitch, said)
    assert deeper_man < man < deeper_woman < woman
    assert len({sound.wav() for sound in said}) == 4
    faster = voice.speak(TEXT, rate=1.25)
    assert said[0].duration / faster.duration == pytest.approx(1.25, rel=0.01)
    code = (
        "import sys; sys.modules['piper'] = None\n"
        "from avdialog.models.registry import open_voice\n"
        f"sys.stdout.buffer.write(open_voice('piper-en', check=False).speak({TEXT!r}).wav())"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == said[0].wav()


def median_pitch(sound):
    """In hertz, over the loud frames."""
    size, shortest = sound.rate // 25, sound.rate // 400
    frames = sound.samples[0, : sound.samples.shape[1] // size * size].reshape(-1, size)
    loud = frames[frames.std(axis=1) > np.median(frames.std(axis=1))]
    lags = [np.correlate(each, each, "full")[size - 1 + shortest :].argmax() for each in loud]
    return sound.rate / (shortest + np.median(lags))
