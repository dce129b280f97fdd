"""Voices inside a run: languages, a model's text, cloning and many calls at once."""

import asyncio
import base64
from threading import Event

import numpy as np
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from avdialog.base.errors import InputError, ItemError
from avdialog.base.paths import cache_dir
from avdialog.media.sound import Sound
from avdialog.models.registry import open_voice, voice_from
from avdialog.models.tts import cache
from avdialog.models.tts.base import ReferenceClip
from avdialog.models.tts.pitch_shift import shift_pitch_and_rate
from avdialog.models.tts.text import speakable, split_by_length

TONE = Sound(0.5 * np.sin(np.arange(2400, dtype=np.float32) * 2 * np.pi / 120)[None], 24000)
EXAMPLE = ReferenceClip(TONE.wav(), "so sad")
CODE = """
import numpy as np

def make(log, form="pair"):
    def say(text, *, speaker, lang, like):
        with open(log, "a", encoding="utf-8") as file:
            print(text, speaker, lang, like and like.text, file=file)
        return {"pair": (np.full(800, 0.5), 8000), "wav": like and like.wav, "text": text}[form]
    return say

def wrong():
    return lambda text: text
"""


def uttered(voice, *texts, **how):
    async def work():
        try:
            return await asyncio.gather(*(voice.utter(text, **how) for text in texts))
        finally:
            await voice.close()

    return asyncio.run(work())


@pytest.fixture
def tts(server, monkeypatch):
    monkeypatch.setattr(cache, "_POLL_SECONDS", 0.002)
    server.answer = lambda body: web.Response(body=TONE.wav())
    return server


@pytest.fixture
def own(tmp_path):
    (tmp_path / "tts.py").write_text(CODE)

    def table(form="pair", **settings):
        options = {"log": str(tmp_path / "log"), "form": form}
        return {"model": f"python:{tmp_path / 'tts.py'}:make", "options": options, **settings}

    table.calls = lambda: (tmp_path / "log").read_text("utf-8").splitlines()
    return table


def test_espeak_reads_each_script_in_its_own_language():
    voice = open_voice("espeak")
    assert [voice.fluency(lang) for lang in ("en-GB", "zh", "de")] == ["words", "sounds", None]
    parts = [voice.speak("你好，", lang="zh"), voice.speak("he said")]
    (mixed,) = uttered(voice, "**你好**，he said 😀", lang="zh")
    assert np.array_equal(mixed.samples, np.hstack([part.samples for part in parts]))
    # Read as English, two characters and their tone digits would take far longer.
    assert parts[0].duration < 1


@pytest.mark.parametrize(
    ("text", "lang", "message"),
    [
        ("...", "en", "no text"),
        ("🎉 **", "en", "no text"),
        ("hello", "de", 'does not speak the language "de"'),
        ("hello 你好", "en", 'written with "你"'),
        ("hello мир", "en", 'written with "м"'),
        pytest.param("a " * 5001, "en", "at most 10,000", id="long"),
    ],
)
def test_what_cannot_be_said_fails_one_item_before_paying(tts, text, lang, message):
    voice = voice_from({"model": "openai:m", "languages": ["en"]}, "v.toml")
    with pytest.raises(ItemError, match=message):
        uttered(voice, text, lang=lang)
    with pytest.raises(InputError, match=message):
        voice.speak(text, lang=lang)
    assert not tts.bodies


def test_a_long_text_is_said_whole_in_sentences(tts):
    text = " ".join(f"This is sentence {n}, 你好." for n in range(90))
    (sound,) = uttered(open_voice("openai:m"), text)
    sent = [body["input"] for body in tts.bodies]
    assert " ".join(sent) == text
    assert [piece[-1] for piece in sent] == ["."] * 3
    assert sound.duration == pytest.approx(0.3)


@given(st.text(st.characters() | st.sampled_from("a好 .，*\n")), st.integers(1, 9))
def test_pieces_lose_no_letter(text, longest):
    text = speakable(text)
    parts = list(split_by_length(text, longest))
    assert all(0 < len(part) <= longest for part in parts)
    assert list(filter(str.isalnum, "".join(parts))) == list(filter(str.isalnum, text))


def test_calls_overlap_up_to_the_concurrency_and_pay_once(tts):
    async def when_full(body):
        async with asyncio.timeout(5):
            while tts.peak < 12:
                await asyncio.sleep(0.002)
        return web.Response(body=TONE.wav())

    tts.answer, voice = when_full, open_voice("openai:m")
    voice.concurrency = 12
    sounds = uttered(voice, *[f"line {n % 16}" for n in range(20)], rate=2)
    assert {sound.duration for sound in sounds} == {0.05}
    assert open_voice("openai:m").speak("line 3").wav() == TONE.wav()
    assert (tts.peak, len(tts.bodies)) == (12, 16)


def test_a_cancelled_call_keeps_what_it_paid_for():
    async def work():
        async def make():
            task.cancel()
            return TONE

        task = asyncio.create_task(cache.cached_sound("key", make))
        await asyncio.wait([task])
        return task.cancelled()

    assert asyncio.run(work())
    assert [path.read_bytes() for path in cache_dir().glob("speech/*.wav")] == [TONE.wav()]


@pytest.mark.parametrize(
    ("status", "error"), [(400, ItemError), (500, ItemError), (401, InputError)]
)
def test_only_a_fault_of_the_account_stops_a_run(tts, status, error):
    tts.answer = lambda body: web.Response(status=status)
    with pytest.raises(error, match=f"HTTP {status}"):
        uttered(voice_from({"model": "openai:m", "retries": 0}, "v.toml"), "hi")


def test_a_server_clones_an_example(tts):
    voice = voice_from({"model": "openai:m", "clones": True, "voices": ["a"]}, "v.toml")
    assert uttered(voice, "hi", like=EXAMPLE, speaker=1)[0].wav() == TONE.wav()
    assert tts.bodies[0] == {
        "model": "m",
        "input": "hi",
        "response_format": "wav",
        "ref_text": "so sad",
        "ref_audio": f"data:audio/wav;base64,{base64.b64encode(TONE.wav()).decode()}",
    }
    uttered(voice, "hi", like=EXAMPLE)
    uttered(voice, "hi", like=ReferenceClip(TONE.wav()[:-2], "so sad"))
    assert len(tts.bodies) == 2
    with pytest.raises(InputError, match="manner of an example"):
        uttered(open_voice("openai:m"), "hi", like=EXAMPLE)


def test_a_python_voice(own):
    voice = voice_from(own(speakers=2), "v.toml")
    assert voice.name.startswith("python:tts.py:make@")
    assert voice.speak("你好", speaker=3, lang="zh", rate=2).duration == 0.05
    cloning = voice_from(own("wav", clones=True), "v.toml")
    assert uttered(cloning, "hi", like=EXAMPLE)[0].wav() == TONE.wav()
    assert own.calls() == ["你好 1 zh None", "hi 0 en so sad"]
    with pytest.raises(ItemError, match="returned str"):
        uttered(voice_from(own("text"), "v.toml"), "hi")
    with pytest.raises(InputError, match=r"say\(text, \*, speaker"):
        open_voice(own()["model"].replace(":make", ":wrong"))


def test_a_local_engine_leaves_the_loop_free(own):
    voice, free = voice_from(own(), "v.toml"), Event()
    voice._call = lambda text, **how: free.wait(5) and TONE.wav()

    async def work():
        asyncio.get_running_loop().call_soon(free.set)
        return await voice.utter("hi")

    assert asyncio.run(work()).duration == 0.1


@pytest.mark.slow
def test_a_table_for_each_language(own):
    voice = voice_from({"model": "espeak", "zh": own(name="mine")}, "v.toml")
    assert (voice.name, voice.fluency("zh"), voice.clones) == ("espeak-ng+zh:mine", "words", False)
    assert uttered(voice, "我有3个 apples", lang="zh")[0].duration > 0.3
    assert own.calls() == ["我有3个 0 zh None"]
    alone = voice_from({"name": "solo", "zh": own()}, "v.toml")
    assert (alone.name, alone.fluency("en")) == ("solo", None)
    with pytest.raises(InputError, match=r'v.toml, \[zh\]: "model" is missing'):
        voice_from({"model": "espeak", "zh": {}}, "v.toml")


@given(
    st.integers(1, 3000),
    st.sampled_from([4000, 16000, 22050, 48000]),
    st.floats(0.5, 2),
    st.floats(0.25, 4),
)
def test_a_shift_has_the_exact_length_and_never_clips(count, hertz, pitch, rate):
    noise = np.random.default_rng(count).uniform(-1, 1, (1, count)).astype(np.float32)
    samples = shift_pitch_and_rate(Sound(noise, hertz), pitch, rate).samples
    assert (samples.shape, samples.dtype) == ((1, max(round(count / rate), 1)), np.float32)
    assert np.abs(samples).max() <= 1


@pytest.mark.parametrize("pitch", [0.5, 0.89, 1.26, 2])
def test_a_shifted_tone_stays_pure(pitch):
    tone = np.sin(2 * np.pi * 173 * np.arange(24000) / 24000).astype(np.float32)
    middle = shift_pitch_and_rate(Sound(tone[None], 24000), pitch, 1).samples[0, 3000:21000]
    power = np.abs(np.fft.rfft(middle * np.hanning(len(middle)), 24000)) ** 2
    target = round(173 * pitch)
    assert power[target - 4 : target + 5].sum() > 0.999 * power.sum()
