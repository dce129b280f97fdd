import hashlib
import io
import json
import shutil
import zipfile

import pyarrow.parquet as pq
import pytest
from huggingface_hub import DatasetCard

import avdialog
from avdialog.base.imports import import_python_file
from avdialog.catalog.build import build, dataset_scripts
from support.commands import cli
from support.levels import (
    GOLDEN,
    folder_path,
    golden_with_media,
    questions,
    row,
    rows,
    write_levels,
    write_predictions,
)
from support.media import H264, beep, numbered_video
from support.scripts import SCRIPT, own_dataset

REPO = "FudanCVL/AVIBench"


def test_a_built_dataset_sends_and_scores_as_its_layout_does(tmp_path, server):
    entries = [
        row([1], str(n), image_list=["./a.jpg"], audio_list=["./0.wav", "./1.wav"])
        for n in range(120)
    ]
    levels = write_levels(tmp_path / "levels", VAR=entries)
    from_layout = avdialog.run("avi", "openai:m", tmp_path / "a", data=levels)
    assert (
        cli("data", "build", "avi_bench", "--source", levels, "--out", tmp_path / "d").exit_code
        == 0
    )
    shutil.rmtree(levels)
    assert avdialog.run("avi", "openai:m", tmp_path / "b", data=tmp_path / "d") == from_layout
    assert server.bodies[:120] == server.bodies[120:]
    # A run begun on the layout resumes on its Parquet.
    assert avdialog.run("avi", "openai:m", tmp_path / "a", data=tmp_path / "d") == from_layout


@pytest.mark.slow
def test_load_dataset_opens_every_task_after_the_source_is_gone(tmp_path):
    import datasets

    video = numbered_video(tmp_path / "v.mp4", f"{beep()} {H264}").read_bytes()
    levels = golden_with_media(tmp_path / "levels", video)
    write_levels(
        levels, AVC=[row(["A caption."], video="../../perception/AVM/input/videos/00000.mp4")]
    )
    sizes = build("avi_bench", tmp_path / "built", source=levels)
    shutil.rmtree(levels)
    moved = (tmp_path / "built").rename(tmp_path / "moved 数据")

    def load(task):
        return datasets.load_dataset(str(moved), task, split="test", cache_dir=tmp_path / "cache")

    assert len(sizes) == 14
    assert {task: len(load(task)) for task in sizes} == sizes
    assert datasets.get_dataset_config_names(str(moved)) == list(sizes)
    assert sum(key.startswith("VSQA_V/") for key in load("VSQA")["key"]) == 39
    first = load("AVL")[0]
    assert first["images"][0].size == (32, 24)
    assert first["audios"][0].get_all_samples().sample_rate == 16_000
    assert "Box whatever is making the sound." in first["prompt"]
    assert json.loads(first["reference"])["label"]["original_wh"] == [400, 250]
    assert load("AVM")[0]["video"].metadata.num_frames == 40
    report = avdialog.score(
        "avi", moved, GOLDEN / "predictions" / "messy", rules="official", tasks="VSQA"
    )
    assert report["tasks"]["VSQA"]["score"] == pytest.approx(34.286, abs=0.002)


def test_the_script_is_a_datasets_builder(tmp_path):
    kind = import_python_file(dataset_scripts()["avi_bench"]).AviBench
    builder = kind(
        source=str(write_levels(tmp_path / "l", AVM=rows(["yes"]))), cache_dir=tmp_path / "c"
    )
    builder.download_and_prepare()
    assert builder.as_dataset(split="test")["key"][0] == "AVM/0"


def test_the_card_states_the_terms(tmp_path):
    build("avi_bench", tmp_path / "d", source=questions(tmp_path / "l", 2))
    card = DatasetCard.load(tmp_path / "d" / "README.md")
    assert card.data["configs"][0]["config_name"] == "ASQA"
    assert "Anti-Training Addendum" in card.data["extra_gated_prompt"]
    assert "not AVI-Bench scores" in card.text


def test_a_failed_build_names_the_file_and_leaves_nothing(tmp_path):
    levels = questions(tmp_path / "l", 2)
    (folder_path(levels, "ASQA") / "input" / "a.wav").unlink()
    with pytest.raises(avdialog.InputError, match=r"item ASQA/0: .*a\.wav: no such file"):
        build("avi_bench", tmp_path / "d", source=levels)
    assert [path.name for path in tmp_path.iterdir()] == ["l"]
    with pytest.raises(avdialog.InputError, match="not empty"):
        build("avi_bench", levels, source=levels)


def test_rows_changed_after_the_build_are_refused(tmp_path):
    build("avi_bench", tmp_path / "d", source=questions(tmp_path / "l", 2))
    path = tmp_path / "d" / "data" / "ASQA.parquet"
    pq.write_table(pq.read_table(path).slice(1), path)
    with pytest.raises(avdialog.InputError, match="changed after the build"):
        avdialog.run("avi", "baseline:random", tmp_path / "r", data=tmp_path / "d")


def publish(hub, files):
    commit = "c" * 40
    info = {"id": REPO, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in files.items()
    ]
    hub.files[f"/api/datasets/{REPO}/revision/main"] = json.dumps(info).encode()
    hub.files[f"/api/datasets/{REPO}"] = json.dumps(info).encode()
    hub.files[f"/api/datasets/{REPO}/tree/{commit}"] = json.dumps(tree).encode()
    hub.files |= {f"/datasets/{REPO}/resolve/{commit}/{name}": data for name, data in files.items()}


def release(tmp_path):
    questions(tmp_path / "release" / "levels", 2)
    found = (path for path in (tmp_path / "release").rglob("*") if path.is_file())
    return {path.relative_to(tmp_path / "release").as_posix(): path.read_bytes() for path in found}


@pytest.mark.parametrize("zipped", [False, True])
def test_the_hub_id_is_downloaded(tmp_path, hub, server, zipped):
    files = release(tmp_path)
    if zipped:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, data in files.items():
                archive.writestr(f"release/{name}", data)
        files = {"release.zip": buffer.getvalue()}
    publish(hub, files)
    assert (
        avdialog.run("avi", "openai:m", tmp_path / "r", data=REPO)["tasks"]["ASQA"]["score"] == 100
    )
    assert build("avi_bench", tmp_path / "d") == {"ASQA": 2}


def test_scoring_downloads_no_media(tmp_path, hub):
    publish(hub, release(tmp_path))
    avdialog.score("avi", REPO, write_predictions(tmp_path / "m", ASQA=["yes"]))
    assert [path for path in hub.asked if path.endswith((".wav", "data.json"))][-1].endswith("json")
    assert not any(path.endswith(".wav") for path in hub.asked)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("refusal", [(401, {"X-Error-Code": "GatedRepo"}), (403, {})])
def test_refused_access_explains_gating(tmp_path, hub, refusal, listed):
    if listed:  # a gated repository shows its file names to anyone
        publish(hub, release(tmp_path))
        hub.files = {path: body for path, body in hub.files.items() if path.startswith("/api")}
    hub.refusal = refusal
    done = cli("run", "avi", "--data", REPO, "--model", "baseline:random", "--out", tmp_path / "r")
    assert done.exit_code == 2
    assert all(part in done.stderr for part in ("gated", "accept its terms", "HF_TOKEN")), (
        done.stderr
    )


def test_a_fault_in_a_users_script_is_named_by_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("x = 1\ny = x / 0\n")
    done = cli("data", "build", tmp_path / "mine.py", "--out", tmp_path / "d")
    assert done.exit_code == 2
    assert "mine.py, line 2: ZeroDivisionError" in done.stderr


def test_a_users_words_stay_text_in_the_card(tmp_path):
    terms = {"licence": 'x"\ngated: false', "credit": "<script>a</script> [b](c)"}
    card = DatasetCard.load(own_dataset(tmp_path / "d", terms) / "README.md")
    assert (card.data["license"], card.data.get("gated")) == ("other", None)
    assert "\\<script\\>a" in card.text


def test_one_name_for_two_files_is_refused(tmp_path):
    script = SCRIPT.format(terms={}, folders=["ASQA"]).replace('f"{label}.wav"', '"a.wav"')
    (tmp_path / "mine.py").write_text(script.replace("wav()}", "label.encode()}"))
    with pytest.raises(avdialog.InputError, match='two different files are named "ASQA/a'):
        build(tmp_path / "mine.py", tmp_path / "d")
