"""Big sets are read in part: on the Hub, and in archives."""

import io
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import avdialog
from avdialog.base.errors import MediaError
from avdialog.base.paths import cache_dir
from support.commands import cli
from support.dialogues import counted
from support.hub_repo import Site
from support.tables import (
    animal_rows,
    archive,
    media_of,
    opened,
    scored,
    sound,
    write_files,
    write_rows,
)

COUNT = 60
HEAD = sound(0, 4)[:44]
#: Noise, which no archive can compress.
CLIPS = [HEAD + random.Random(n).randbytes(128_000) for n in range(COUNT)]
FILES = {f"clips/{n}.wav": clip for n, clip in enumerate(CLIPS)}
TOTAL = sum(map(len, CLIPS))


def table(tmp_path):
    rows = animal_rows(COUNT, audio=lambda n: f"clips/{n}.wav")
    return {"test.jsonl": write_rows(tmp_path / "rows" / "test.jsonl", rows).read_bytes()}


def shards(tmp_path):
    rows = animal_rows(COUNT, audio=lambda n: {"bytes": CLIPS[n], "path": f"{n}.wav"})
    files = {}
    for n in range(3):
        pq.write_table(pa.Table.from_pylist(rows[20 * n :][:20]), buffer := io.BytesIO(), 5)
        files[f"data/test-0000{n}-of-00003.parquet"] = buffer.getvalue()
    return files


def in_parts(name, size=3_000_000):
    whole = archive(name, FILES)
    return {f"{name}.parta{'abc'[n]}": whole[n * size :][:size] for n in range(3)}


LAYOUTS = {
    "loose": lambda tmp_path: table(tmp_path) | FILES,
    "parquet": shards,
    "zip": lambda tmp_path: table(tmp_path) | {"clips.zip": archive(".zip", FILES)},
    "tar": lambda tmp_path: table(tmp_path) | {"media.tar": archive(".tar", FILES)},
    "parts": lambda tmp_path: table(tmp_path) | in_parts("media.tar"),
}


def unpacked():
    return sum(path.is_file() for path in (cache_dir() / "unpacked").rglob("*"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_limit_downloads_little_and_the_run_grows_to_the_whole(tmp_path, hub, server, layout):
    files = LAYOUTS[layout](tmp_path)
    Site(hub).create("owner/big", files=files)
    server.answer = counted("A")
    first = avdialog.run("qa", "openai:m", tmp_path / "run", data="owner/big", limit=5)
    assert (first["complete"], len(server.bodies)) == (True, 5)
    assert hub.sent < 0.15 * TOTAL
    whole = avdialog.run("qa", "openai:m", tmp_path / "run", data="owner/big")
    assert (whole["complete"], len(server.bodies)) == (True, COUNT)
    assert media_of(opened("owner/big")) == CLIPS
    assert hub.sent < 1.1 * TOTAL
    local = opened(write_files(tmp_path / "copy", files))
    assert (local.fingerprints, media_of(local)) == (opened("owner/big").fingerprints, CLIPS)


@pytest.mark.parametrize("layout", ["parquet", "parts"])
def test_a_server_without_ranges_still_serves_it(tmp_path, hub, layout):
    Site(hub).create("owner/big", files=LAYOUTS[layout](tmp_path))
    hub.ranges = False
    assert media_of(opened("owner/big")) == CLIPS


def test_what_was_read_opens_offline(tmp_path, hub, monkeypatch):
    Site(hub).create("owner/big", files=shards(tmp_path))
    media_of(opened("owner/big"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    hub.asked.clear()
    assert (media_of(opened("owner/big")), hub.asked) == (CLIPS, [])


def test_show_fetches_only_what_it_shows(tmp_path, hub):
    Site(hub).create("owner/big", files=shards(tmp_path))
    done = cli("data", "show", "owner/big", "--limit", 2, "--out", tmp_path / "items.html")
    assert (done.exit_code, hub.sent < 0.15 * TOTAL) == (0, True)


def test_scoring_and_its_page_download_no_media(tmp_path, hub):
    site = Site(hub)
    site.create("owner/big", files=LAYOUTS["loose"](tmp_path))
    report = scored(tmp_path, "owner/big", ["A", "B", "C"] * 20, out=tmp_path / "run")
    assert cli("report", tmp_path / "run", "--html", tmp_path / "page.html").exit_code == 0
    assert (report["summary"]["overall"], site.downloads) == (100, ["test.jsonl"])


def test_a_download_that_fails_fails_its_items_and_is_repeated(tmp_path, hub, server):
    site = Site(hub)
    site.create("owner/big", files=LAYOUTS["zip"](tmp_path))
    site.intercept = lambda method, path: path.endswith(".zip") and (403, {}, b"")
    server.answer = counted("A")
    options = {"data": "owner/big", "limit": 2}
    failed = avdialog.run("qa", "openai:m", tmp_path / "run", **options)
    assert (failed["tasks"]["qa"]["failed"], server.bodies) == (2, [])
    site.intercept = None
    assert avdialog.run("qa", "openai:m", tmp_path / "run", **options)["complete"]


@pytest.mark.parametrize("name", ["media.zip", "media.tar", "media.tar.gz"])
def test_only_the_selected_files_are_unpacked_in_one_pass(tmp_path, server, capsys, name):
    backwards = dict(reversed(FILES.items()))
    data = write_files(tmp_path / "data", table(tmp_path) | {name: archive(name, backwards)})
    server.answer = counted("A")
    assert avdialog.run("qa", "openai:m", tmp_path / "run", data=data, limit=5)["complete"]
    assert (unpacked(), capsys.readouterr().err.count("Reading through")) == (5, "gz" in name)
    assert media_of(opened(data)) == CLIPS


@pytest.mark.parametrize("outer", ["all.zip", "all.tar.gz"])
@pytest.mark.parametrize("inner", ["media.tar", "media.tgz"])
def test_an_archive_may_hold_the_table_and_another_archive(tmp_path, outer, inner):
    files = {inner: archive(inner, FILES), **table(tmp_path)}
    write_files(tmp_path, {outer: archive(outer, {f"top/{n}": d for n, d in files.items()})})
    assert media_of(opened(tmp_path / outer, file="test.jsonl")) == CLIPS


def test_a_cut_archive_fails_only_the_files_that_it_lacks(tmp_path):
    parts = dict(list(in_parts("media.tar").items())[:2])
    dataset = opened(write_files(tmp_path / "data", table(tmp_path) | parts))
    with pytest.raises(MediaError, match="in all parts"):
        dataset.files(dataset.items[-1])["audio"][0].read()
    assert dataset.files(dataset.items[3])["audio"][0].read() == CLIPS[3]


def test_a_file_in_two_archives_is_not_guessed(tmp_path):
    both = {name: archive(name, {"clips/0.wav": name.encode()}) for name in ("a.zip", "b.zip")}
    with pytest.raises(MediaError, match=r"could be clips/0\.wav in a\.zip or"):
        media_of(opened(write_files(tmp_path / "data", table(tmp_path) | both)))


def test_a_members_path_decides_nothing_about_where_it_is_written(tmp_path):
    hostile = {"../escaped.wav": b"x", "/escaped.wav": b"x", **FILES}
    files = table(tmp_path) | {"media.tgz": archive(".tgz", hostile)}
    assert media_of(opened(write_files(tmp_path / "data", files))) == CLIPS
    assert not [*tmp_path.rglob("escaped.wav"), *cache_dir().rglob("escaped.wav")]


def test_a_big_set_that_cannot_be_read_in_part_is_not_downloaded(tmp_path, hub, monkeypatch):
    samples = {
        f"{n}.{end}": d for n in range(3) for end, d in (("wav", CLIPS[n]), ("txt", b"a dog"))
    }
    Site(hub).create("owner/web", files={"test.tar": archive(".tar", samples)})
    keys = {"question": "What is it?", "answer": "txt", "audio": "wav"}
    with monkeypatch.context() as patch:
        patch.setattr("avdialog.data.splits.MAX_WHOLE_BYTES", 1000)
        with pytest.raises(avdialog.InputError, match="hf download"):
            opened("owner/web", **keys)
    assert hub.sent < 5000
    assert media_of(opened("owner/web", **keys)) == CLIPS[:3]


@pytest.mark.parametrize("name", ["all.zip", "all.tgz"])
def test_paths_in_an_archive_start_from_the_tables_folder(tmp_path, name):
    inner = {f"set/noisy/{path}": data for path, data in (table(tmp_path) | FILES).items()}
    write_files(tmp_path, {name: archive(name, {"clips/0.wav": b"another", **inner})})
    assert media_of(opened(tmp_path / name, file="set/noisy/test.jsonl")) == CLIPS
