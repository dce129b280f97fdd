"""The media cache: what is prepared once, by whom it is shared, and its size."""

import json
import os
import subprocess
import sys
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import numpy as np
import pytest

import avdialog
from avdialog.base.errors import InputError, MediaError
from avdialog.base.paths import cache_dir
from avdialog.media import cache_folder, container, cutting, store
from avdialog.media.excerpt import encoded_hash, excerpt, with_siblings
from avdialog.media.files import MediaFile
from avdialog.media.prepared import prepared_frames, prepared_jpegs, prepared_sound, prepared_wavs
from avdialog.media.sampling import Sampling
from avdialog.media.sound import SoundFormat
from avdialog.media.video import load_soundtrack, sample_frames
from avdialog.models import cache as responses
from support import streams
from support.commands import model_file
from support.dialogues import verdict, write_items
from support.levels import folder_path, row, write_levels
from support.media import H264, beep, ffmpeg, media, needs_ffmpeg, numbered_video
from support.turns_on_film import film, turn_row

pytestmark = [needs_ffmpeg, pytest.mark.slow]

SIZE = "AVDIALOG_MEDIA_CACHE_SIZE"
MEASURED = """
import sys
from avdialog.cli import main
try:
    main()
finally:
    print("torch" in sys.modules)
"""
LOCAL = "def make(): return lambda messages: 'yes'"


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return media(numbered_video(tmp_path_factory.mktemp("talk") / "talk.mp4", f"{beep()} {H264}"))


@pytest.fixture
def opened(monkeypatch):
    """The names of the recordings that are opened with a decoder."""
    names, init = [], container.Container.__init__
    monkeypatch.setattr(
        container.Container, "__init__", lambda *given: names.append(given[1]) or init(*given)
    )
    return names


def entries():
    return sorted(path for path in (cache_dir() / "media").iterdir() if path.is_file())


def jpegs(file, count=4):
    return [part.read() for part in prepared_jpegs(file, Sampling(count)).frames]


def videos(root, talk, count=2):
    levels = write_levels(root, AVQA=[row("yes", str(n), video=f"./{n}.mp4") for n in range(count)])
    for n in range(count):
        mark = b"\0\0\0\x09free" + bytes([n])
        (folder_path(levels, "AVQA") / f"{n}.mp4").write_bytes(talk.read() + mark)
    return levels


def conversation(folder):
    film(folder / "talk.mp4", 10, marked_from=8)
    write_items(folder, [turn_row(0, turns=16)])
    return {"data": folder, "settings": {"cliff": "1,2,4,8,16", "recogniser": "none"}}


def imports_torch(*arguments):
    program = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done = subprocess.run(program, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()[-1] == "True"


def test_an_entry_is_found_by_content_and_settings(talk, tmp_path, opened):
    first = jpegs(talk)
    assert jpegs(MediaFile("copy.mp4", talk.read())) == first
    assert jpegs(MediaFile("lazy.mp4", talk.read)) == first
    assert opened == ["talk.mp4"]
    assert len(jpegs(talk, 5)) == 5
    assert prepared_jpegs(talk, Sampling(4, max_side=48)).size == (48, 32)
    replaced = numbered_video(tmp_path / "v.mp4")
    assert jpegs(media(replaced)) != jpegs(media(numbered_video(replaced, first=100)))


def test_a_local_model_gets_the_same_pixels_and_samples_and_may_change_them(talk, opened):
    for _ in range(2):
        clip, sound = prepared_frames(talk, Sampling(4)), prepared_sound(talk, soundtrack=True)
        count = len(opened)
        assert clip == sample_frames(talk, 4)
        np.testing.assert_array_equal(sound.samples, load_soundtrack(talk).samples)
        clip.frames[0].paste(0, (0, 0, 96, 64))
        sound.samples[:] = 0
    assert count == 4


def test_threads_make_an_entry_once_and_a_failure_once(talk, opened):
    bad = MediaFile("bad.mp4", b"no video" * 99)
    with ThreadPoolExecutor(6) as pool:
        assert len({tuple(each) for each in pool.map(jpegs, [talk] * 6)}) == 1
        assert all(isinstance(pool.submit(jpegs, bad).exception(), MediaError) for _ in range(3))
    assert opened == ["talk.mp4", "bad.mp4"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data, other: b"",
        lambda data, other: data[:-1],
        lambda data, other: data + b"\0",
        lambda data, other: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:],
        lambda data, other: data[:5] + b"\xff" + data[6:],
        lambda data, other: bytes(len(data)),
        lambda data, other: other,
    ],
    ids=["empty", "cut", "longer", "one bit", "header", "zeros", "another entry"],
)
def test_a_damaged_entry_is_made_again(talk, opened, damage):
    whole = jpegs(talk)
    (path,) = entries()
    jpegs(talk, 3)
    (other,) = set(entries()) - {path}
    path.write_bytes(damage(path.read_bytes(), other.read_bytes()))
    assert [jpegs(talk), jpegs(talk), len(opened)] == [whole, whole, 3]


def test_what_was_read_from_a_changing_file_is_not_kept(tmp_path):
    path = tmp_path / "v.mp4"
    path.write_bytes(b"first")
    entry = store.fetch(media(path), "key", lambda: ({"size": path.write_bytes(b"changed")}, []))
    assert (entry.facts, entries()) == ({"size": 7}, [])


class TestSize:
    def put(self, number, size=40_000):
        made = []
        file = MediaFile("v", b"v")
        entry = store.fetch(file, number, lambda: made.append(1) or ({}, [bytes([number]) * size]))
        return entry, bool(made)

    def test_the_limit_holds_and_an_entry_in_use_outlives_its_file(self, monkeypatch):
        monkeypatch.setenv(SIZE, "200kB")
        held = []
        for number in range(20):
            held.append(self.put(number)[0])
            assert sum(path.stat().st_size for path in entries()) <= 200_000
        assert len(entries()) >= 3
        assert [entry.parts[0].read(39_999) for entry in held] == [bytes([n]) for n in range(20)]

    def test_of_a_set_larger_than_the_cache_the_next_model_finds_the_start(self, monkeypatch):
        monkeypatch.setenv(SIZE, "500kB")
        monkeypatch.setattr(cache_folder, "_IN_USE_SECONDS", 0)
        for _ in range(2):
            made = [self.put(number)[1] for number in range(30)]
        assert made[:9] == [False] * 9

    def test_what_earlier_commands_used_goes_first_and_excerpts_count(self, monkeypatch, talk):
        monkeypatch.setenv(SIZE, "200kB")
        old = excerpt(talk, [(1, 2)]).resolved().source
        known = sha256(old.read_bytes()).hexdigest()
        os.utime(old, (0, 0))
        for number in range(5):
            self.put(number)
        assert not old.exists()
        assert encoded_hash(excerpt(talk, [(1, 2)])) == known

    @pytest.mark.parametrize("size", ["0", "1 kb"])
    def test_with_no_room_a_videos_questions_still_share_it(self, monkeypatch, talk, opened, size):
        monkeypatch.setenv(SIZE, size)
        assert (jpegs(talk) == jpegs(talk), len(opened), entries()) == (True, 1, [])

    def test_a_cache_that_cannot_be_written_is_named_once(self, monkeypatch, talk, capsys):
        whole = jpegs(talk)
        monkeypatch.setenv("AVDIALOG_CACHE", str(talk.source))
        assert (jpegs(talk), len(jpegs(talk, 2))) == (whole, 2)
        assert capsys.readouterr().err.count("cannot write the cache") == 1

    def test_a_size_that_is_none_is_refused_before_any_request(self, monkeypatch, talk, server):
        monkeypatch.setenv(SIZE, "lots")
        levels = videos(cache_dir() / "levels", talk)
        with pytest.raises(InputError, match=f'{SIZE} is "lots"'):
            avdialog.run("avi", "openai:m", cache_dir() / "run", data=levels)
        assert not server.bodies


@pytest.mark.parametrize("kind", ["frames", "vllm", "vllm_frames", "python", "cascade"])
def test_a_second_model_is_sent_the_same_and_imports_no_torch(tmp_path, talk, server, kind):
    model = model_file(tmp_path / "m.toml", video=kind, mono=True)
    if kind in ("python", "cascade"):
        (tmp_path / "mine.py").write_text(LOCAL)
        model = f"python:{tmp_path / 'mine.py'}:make"
    if kind == "cascade":
        (tmp_path / "m.toml").write_text(
            f'model = "cascade"\n[see]\nmodel = "{model}"\n[answer]\nmodel = "openai:m"'
        )
        model = tmp_path / "m.toml"
    run = "run", "avi", "--data", videos(tmp_path / "levels", talk, 1), "--model", model, "--out"
    assert [imports_torch(*run, tmp_path / out) for out in "ab"] == [True, False]
    assert server.bodies[:1] == server.bodies[1:]
    assert all("Transfer-Encoding" not in headers for headers in server.headers)


def test_a_second_model_streams_without_torch(tmp_path, talk, server):
    streams.layout(tmp_path, video="talk.mp4")
    (tmp_path / "talk.mp4").write_bytes(talk.read())
    run = "run", "dive", "--data", tmp_path, "--model", "openai:m", "--set", "recogniser=none"
    assert [imports_torch(*run, "--out", tmp_path / out) for out in "ab"] == [True, False]
    half = len(server.bodies) // 2
    assert half > 1
    assert server.bodies[:half] == server.bodies[half:]


def test_a_retry_sends_the_whole_request_again(tmp_path, talk, server):
    server.answer = lambda body: "yes" if len(server.bodies) > 1 else {"choices": []}
    avdialog.run("avi", "openai:m", tmp_path / "run", data=videos(tmp_path / "levels", talk, 1))
    first, second = server.bodies
    (sound,) = (p for p in first["messages"][-1]["content"] if p["type"] == "input_audio")
    assert first == second
    assert b64decode(sound["input_audio"]["data"]) == load_soundtrack(talk).wav()


class TestExcerpts:
    def test_siblings_are_made_in_one_pass_as_each_would_be_alone(self, tmp_path, opened):
        path = tmp_path / "v.mp4"
        ffmpeg("-f lavfi -i testsrc2=s=96x64:d=6 -f lavfi -i anoisesrc=d=6", H264, path)
        spans = [[(0, 5)], [(4.03, 5)], [(0, 0.5), (3, 5)], [(0, 6)]]
        cuts = [excerpt(media(path), each) for each in spans]

        def prepare(file):
            (wav, _), *_ = prepared_wavs(file, SoundFormat(), soundtrack=True)
            return jpegs(file, 8), wav.read()

        alone = list(map(prepare, cuts))
        for each in entries():
            each.unlink()
        assert prepare(with_siblings(cuts[1], cuts)) == alone[1]
        opened.clear()
        assert (list(map(prepare, cuts)), opened) == (alone, [])

    def test_a_siblings_fault_fails_no_other(self, talk):
        cuts = [excerpt(talk, [(1, 2)]), excerpt(talk, [(1, 9)])]
        assert len(jpegs(with_siblings(cuts[0], cuts))) == 4

    @pytest.mark.parametrize("concurrency", [1, 8])
    def test_five_history_lengths_and_their_judge_decode_once_and_encode_nothing(
        self, tmp_path, server, opened, monkeypatch, concurrency
    ):
        options = conversation(tmp_path / "data")
        monkeypatch.setattr(cutting, "encode_video", None)
        server.answer = lambda body: verdict(body, 3) if body["model"] == "j" else "Red."
        report = avdialog.run(
            "partner",
            "openai:m",
            tmp_path / "r",
            judge="openai:j",
            concurrency=concurrency,
            **options,
        )
        asked = [json.dumps(body) for body in server.bodies if body["model"] == "m"]
        assert (report["complete"], len(set(asked))) == (True, 5)
        # For whether it needs a cut and has sound, then for all frames, and for all sound.
        assert len(opened) == 4

    def test_a_reply_cached_by_its_encoded_excerpt_is_found(self, tmp_path, server, monkeypatch):
        options = conversation(tmp_path / "data")

        def as_released(file):
            """Cut each excerpt from the encoded file of the one before it, and key by the bytes."""
            cut = file.source
            if callable(cut):
                inner = as_released(cut.file).file if callable(cut.file.source) else cut.file
                file = excerpt(inner, cut.spans).resolved()
            return type("Source", (), {"file": file, "key": file.content_hash()})

        with monkeypatch.context() as patch:
            patch.setattr(responses, "locate", as_released)
            avdialog.run("partner", "openai:m", tmp_path / "a", cache=True, **options)
        report = avdialog.run("partner", "openai:m", tmp_path / "b", cache=True, **options)
        assert (len(server.bodies), report["usage"]["model"]["cached"]) == (5, 5)
