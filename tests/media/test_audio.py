import io
import struct
import wave

import numpy as np
import pytest

from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound, same_sound
from support.media import babble, ffmpeg, ffmpeg_samples, media, needs_ffmpeg

STEREO = Sound(np.vstack([babble(1).samples, babble(2).samples]), 16_000)


def converted(path, options="", sound=STEREO):
    ffmpeg("-i -", options, path, stdin=sound.wav())
    return path


def tone(pitch):
    return Sound(np.sin(np.arange(32_000) * pitch * np.pi / 8000, dtype=np.float32)[None], 16_000)


@needs_ffmpeg
@pytest.mark.parametrize(
    "codec",
    ["u8", "s16le", "s24le", "s32le", "f32le", "f64le", "mulaw", "alaw", "s16le -rf64 always"],
)
def test_wav_samples_equal_ffmpegs(tmp_path, codec):
    path = converted(tmp_path / "a.wav", f"-c:a pcm_{codec}")
    sound = load_sound(media(path))
    assert (sound.rate, sound.samples.dtype) == (16_000, np.float32)
    np.testing.assert_allclose(sound.samples, ffmpeg_samples(path, 2), atol=1e-7)
    assert plain_wav(media(path)) == (path.read_bytes() if codec == "s16le" else None)


@pytest.mark.parametrize("size", [0, 0x7FFFF000, 0xFFFFFFFF, 192_044])
def test_a_streamed_wav_is_read_to_its_end_and_not_sent_as_it_is(size):
    data = bytearray(STEREO.wav())
    struct.pack_into("<I", data, 40, size)
    file = MediaFile("a.wav", bytes(data))
    np.testing.assert_allclose(load_sound(file).samples, STEREO.samples, atol=1e-4)
    assert plain_wav(file) is None


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "options", "rate"),
    [
        ("a.mp3", "", 16_000),
        ("uncounted.mp3", "-q:a 5 -write_xing 0", 16_000),
        ("a.m4a", "", 16_000),
        ("a.aac", "", 16_000),
        ("a.opus", "", 48_000),
        ("call.opus", "-application voip -b:a 48k", 48_000),
        ("a.ogg", "", 16_000),
        ("a.flac", "", 16_000),
        ("browser.webm", "-live 1", 48_000),
        ("adpcm.wav", "-c:a adpcm_ima_wav", 16_000),
        ("really-mp3.wav", "-f mp3", 16_000),
    ],
)
def test_compressed_samples_equal_ffmpegs(tmp_path, name, options, rate):
    path = converted(tmp_path / name, options)
    sound = load_sound(media(path))
    assert sound.rate == rate
    np.testing.assert_allclose(sound.samples, ffmpeg_samples(path, 2), atol=1e-4)
    assert plain_wav(media(path)) is None
    assert same_sound(sound, STEREO.mono())


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.mp3", "a.opus"])
def test_files_joined_end_to_end_play_in_turn(tmp_path, name):
    data = b"".join(converted(tmp_path / name, sound=babble(i)).read_bytes() for i in (1, 2))
    assert load_sound(MediaFile(name, data)).duration == pytest.approx(6, abs=0.25)


def test_wav_is_read_by_the_standard_library_and_clips():
    sound = Sound(np.array([[0, 0.5, 2], [-2, -0.5, 1]], np.float32), 8000)
    with wave.open(io.BytesIO(sound.wav())) as reader:
        assert reader.getparams()[:4] == (2, 2, 8000, 3)
        assert struct.unpack("<6h", reader.readframes(3)) == (
            0,
            -32768,
            16384,
            -16384,
            32767,
            32767,
        )


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000])
def test_resampling_keeps_duration_and_pitch(rate):
    sound = tone(440).resampled(rate)
    assert (sound.duration, sound.samples.dtype) == (2, np.float32)
    assert np.abs(np.fft.rfft(sound.samples[0])).argmax() / 2 == 440


@pytest.mark.parametrize("offset", [-0.4, 0, 0.023, 0.7])
def test_same_sound_despite_offset_gain_and_rate(offset):
    shift = round(offset * 16_000)
    moved = np.pad(babble().samples, ((0, 0), (max(shift, 0), 0)))[:, max(-shift, 0) :]
    other = Sound(moved * 0.3, 16_000).resampled(44_100)
    assert same_sound(babble(), other)
    assert same_sound(other, babble())


SILENCE = Sound(np.zeros((1, 48_000), np.float32), 16_000)
LONG = babble(3, 20)
DIFFERENT = {
    "other words": (babble(1), babble(2)),
    "near pitches": (tone(440), tone(444)),
    "silence": (babble(), SILENCE),
    "one speaker of two": (STEREO, babble(1)),
    "the same backing": tuple(Sound(babble().samples + babble(i).samples, 16_000) for i in (1, 2)),
    "another ending": (
        LONG,
        Sound(np.hstack([LONG.samples[:, :-16_000], babble(1, 1).samples]), 16_000),
    ),
    "an excerpt": (LONG, Sound(LONG.samples[:, :-48_000], 16_000)),
    "opposite phases": tuple(Sound(babble(i).samples * [[1], [-1]], 16_000) for i in (1, 2)),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_different_sounds(case):
    a, b = DIFFERENT[case]
    assert not same_sound(a, b)
    assert not same_sound(b, a)
    assert same_sound(b, b)
