"""Sound is heard whole: joined files, opposed channels and quiet speech. Near-silence is none."""

import errno
import os
import struct
import tempfile

import numpy as np
import pytest

from avdialog.base.errors import InputError, MediaError
from avdialog.media.audio import is_copy, load_sound, plain_wav
from avdialog.media.excerpt import excerpt, sound_excerpt
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import encode_video, plain_mp4
from avdialog.media.sound import Sound, SoundFormat, is_near_silence
from avdialog.media.video import load_soundtrack, probe, stream_soundtrack
from avdialog.models.base import ALL_KINDS, Attachment, Message
from avdialog.models.inputs import SAME_SOUND, filter_media
from support.media import babble, beep, ffmpeg, media, needs_ffmpeg, numbered_frames, numbered_video

RATE = 16_000
VOICE, OTHER = babble(1).samples[0], babble(2).samples[0]
HISS = np.random.default_rng(0).normal(0, 1, len(VOICE)).astype(np.float32)
LIST = b"LIST\x05\0\0\0INFOa\0"


def sound(*channels):
    return Sound(np.stack(channels).astype(np.float32), RATE)


def wav(samples, size=None, tags=b""):
    data = bytearray(Sound(samples, RATE).wav() + tags)
    struct.pack_into("<I", data, 4, len(data) - 8)
    if size is not None:
        struct.pack_into("<I", data, 40, size)
    return bytes(data)


@pytest.mark.parametrize("seed", range(40))
def test_any_stream_of_files_and_bare_samples_is_read_whole(seed):
    rng = np.random.default_rng(seed)
    whole = sound(*(VOICE, OTHER)[: rng.integers(1, 3)])
    first, *rest = np.split(whole.samples, np.sort(rng.choice(len(VOICE), 4, False)), axis=1)
    headed = [wav, lambda s: wav(s, 0xFFFFFFFF), lambda s: wav(s, 0), lambda s: wav(s, tags=LIST)]
    ways = [*headed, lambda s: wav(s)[44:], lambda s: wav(s[:, :0]) + wav(s)]
    data = rng.choice(headed)(first) + b"".join(rng.choice(ways)(part) for part in rest)
    file = MediaFile("a.wav", data)
    assert load_sound(file).wav() == whole.wav()
    assert plain_wav(file) is None


@pytest.mark.parametrize(
    "data",
    [
        wav(VOICE[None], tags=LIST + b"cue \4\0\0\0abcd"),
        wav(VOICE[None], tags=bytes(512)),
        wav(VOICE[None], tags=b"smpl\x40\0\0\0" + wav(OTHER[None, :10])),
        wav(VOICE[None], tags=LIST)[:-3],
        *(wav(VOICE[None]) + tail for tail in (LIST, b"ID3\3\0" + bytes(99), b"TAG" + bytes(125))),
        *(wav(VOICE[None]) + tail for tail in (b"\r\n", b"\0", b"APETAGEX" + bytes(24))),
    ],
    ids=range(10),
)
def test_tags_and_padding_are_no_sound(data):
    assert load_sound(MediaFile("a.wav", data)).wav() == sound(VOICE).wav()


def test_parts_that_cannot_be_joined_are_refused():
    first = sound(VOICE).wav()
    for second, cause in [(babble(rate=8000).wav(), "differ in sample rate"), (first[:999], "cut")]:
        with pytest.raises(MediaError, match=rf"^a\.wav: .*{cause}"):
            load_sound(MediaFile("a.wav", first + second))


@pytest.mark.slow
@pytest.mark.parametrize("count", [2, 30], ids=["in memory", "on disk"])
def test_a_joined_file_is_whole_when_probed_streamed_or_cut(tmp_path, count):
    (path := tmp_path / "a.wav").write_bytes(sound(VOICE).wav() * count)
    assert probe(media(path)).duration == 3 * count
    assert sum(map(len, stream_soundtrack(media(path), RATE))) == len(VOICE) * count
    assert sound_excerpt(media(path), 3, 6).read() == sound(VOICE).wav()


def share(mix, part):
    return abs(float(mix @ part / (part @ part)))


@pytest.mark.parametrize(
    "channels",
    [
        (VOICE, -VOICE),
        (0.7 * VOICE, -VOICE),
        (VOICE + 0.3, 0.3 - VOICE),
        (VOICE + 0.01 * HISS, 0.01 * HISS[::-1] - VOICE),
        (0 * VOICE, VOICE, -VOICE),
        (VOICE, -VOICE, -VOICE, VOICE),
    ],
    ids=["inverted", "unequal", "offset", "hiss", "three", "four"],
)
def test_opposed_channels_do_not_cancel(channels):
    assert share(sound(*channels).mono().samples[0], VOICE) > 0.55
    sent = SoundFormat().apply(sound(*channels)).samples
    assert len(sent) == len(channels)
    assert share(sent.mean(axis=0), VOICE) > 0.55


def test_what_is_in_phase_beside_opposed_sound_is_kept():
    mix = sound(VOICE + 0.2 * OTHER, 0.2 * OTHER - VOICE).mono().samples[0]
    assert share(mix - VOICE, 0.2 * OTHER) > 0.3
    mix = sound(np.r_[3 * OTHER, VOICE], np.r_[3 * OTHER, -VOICE]).mono().samples[0]
    np.testing.assert_allclose(mix[: 2 * RATE], 3 * OTHER[: 2 * RATE])
    np.testing.assert_allclose(mix[-len(VOICE) :], VOICE, atol=1e-6)


@pytest.mark.parametrize("right", [VOICE, 0 * VOICE, HISS / 10, -0.1 * VOICE], ids=range(4))
def test_other_stereo_is_its_mean_and_is_sent_as_it_is(right):
    stereo = sound(VOICE, right)
    np.testing.assert_array_equal(stereo.mono().samples[0], stereo.samples.mean(axis=0))
    assert plain_wav(MediaFile("a.wav", stereo.wav())) == stereo.wav()


@pytest.mark.slow
def test_an_opposed_soundtrack_is_heard_when_streamed_or_sent_in_its_video():
    long = babble(1, 20).samples[0]
    video = MediaFile("v.mp4", encode_video(numbered_frames(20), 1, sound(long, -long)))
    streamed = np.concatenate(list(stream_soundtrack(video, RATE)))
    np.testing.assert_allclose(streamed, load_soundtrack(video).mono().samples[0], atol=1e-5)
    assert share(streamed[: len(long)], long) > 0.9
    sent = load_soundtrack(MediaFile("sent.mp4", plain_mp4(video, sound=True).data))
    assert share(sent.samples.mean(axis=0)[: len(long)], long) > 0.9


TIME = np.arange(len(VOICE)) / RATE


@pytest.mark.parametrize(
    ("samples", "silent"),
    [
        (VOICE[:0], True),
        (np.sign(HISS) / 32768, True),
        (HISS / 1000, True),
        (HISS / 3000 + 0.25, True),
        (np.r_[0 * HISS, HISS / 1000], True),
        (np.sin(2 * np.pi * 60 * TIME) / 1000, True),
        (np.where(TIME == 1, 0.9, 0), True),
        (VOICE / 100, False),
        (VOICE / 100 + HISS / 3000 + 0.25, False),
        (np.r_[np.zeros(25 * RATE), VOICE[: RATE // 4] / 10], False),
        (HISS / 100, False),
    ],
    ids=range(11),
)
def test_near_silence(samples, silent):
    assert is_near_silence(samples.astype(np.float32), RATE) is silent


def test_a_copy_has_every_sample():
    original = sound(VOICE)
    assert is_copy(load_sound(MediaFile("a.wav", original.wav())), original)
    assert is_copy(sound(VOICE[:-500]), original)
    assert is_copy(sound((VOICE + OTHER) / 2), sound(VOICE, OTHER))
    for other in (VOICE + OTHER / 300, VOICE[:RATE], np.r_[VOICE, OTHER[:2000]]):
        assert not is_copy(sound(other), original)


@pytest.mark.slow
def test_quiet_speech_over_a_videos_own_music_is_sent():
    video = MediaFile("v.mp4", encode_video(numbered_frames(3), 1, sound(OTHER)))
    music = load_soundtrack(video).samples[0]
    spoken = music + np.resize(VOICE, len(music)) / 10

    def fitted(recording):
        parts = Attachment("audio", MediaFile("a", recording)), Attachment("video", video)
        (message,), notes = filter_media([Message("user", parts)], ALL_KINDS)
        return [part.kind for part in message.parts], notes

    assert fitted(sound(spoken).wav()) == (["audio", "video"], [])
    assert fitted(sound(music).wav()) == fitted(video.source) == (["video"], [SAME_SOUND])


def test_limits_are_named():
    with pytest.raises(MediaError, match="65 channels are past the limit of 64"):
        load_sound(MediaFile("a.wav", sound(*[VOICE[:9]] * 65).wav()))
    with pytest.raises(MediaError, match="1,000,000 Hz is past the limit of 768,000"):
        load_sound(MediaFile("a.wav", Sound(VOICE[None], 10**6).wav()))


@pytest.mark.slow
@needs_ffmpeg
def test_a_cut_names_the_encoders_limit_on_channels(tmp_path):
    ffmpeg("-i - -c:a copy", tmp_path / "a.mka", stdin=sound(*[VOICE] * 10).wav())
    path = numbered_video(tmp_path / "a.mkv", f"-i {tmp_path / 'a.mka'} -c:a copy")
    with pytest.raises(MediaError, match=r"^a\.mkv: its 10 channels are past the limit of 8"):
        excerpt(media(path), [(1, 2)]).read()


@pytest.mark.slow
@needs_ffmpeg
@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is full")
def test_a_full_temporary_folder_stops_a_cut_and_is_named(tmp_path, monkeypatch):
    path = numbered_video(tmp_path / "a.mp4", beep())
    (full := tmp_path / "full").mkdir()
    (full / "video.mp4").symlink_to("/dev/full")
    monkeypatch.setattr(tempfile, "mkdtemp", lambda *_: str(full))
    with pytest.raises(InputError, match=f"(?s){os.strerror(errno.ENOSPC)}.*TMPDIR"):
        excerpt(media(path), [(1, 2)]).read()
