"""The recorded benchmarks, on small files in their layouts."""

import io
import json
from hashlib import sha256

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import avdialog
from avdialog.benchmarks.recorded.ovo_bench import OvoBench
from avdialog.benchmarks.registry import make_benchmark
from avdialog.data.items import Item
from avdialog.leaderboard.board import open_board
from avdialog.media.video import sample_frames
from support.commands import cli
from support.dialogues import counted, criteria_in, verdict, words_in
from support.hub_repo import Site
from support.item_rows import checked_rows
from support.media import H264, beep, frame_number, numbered_video
from support.tables import archive, asked, letter, media_of, opened, scored, sound, write_files

LETTERED = ["A. a dog", "B. a cat", "C. rain", "D. a car"]
OPTIONS = [option[3:] for option in LETTERED]
EMOTIONS = (
    b"Sr No.,Utterance,Emotion,Dialogue_ID,Utterance_ID\n1,SECRET,joy,0,0\n2,Hi,neutral,0,1\n"
)


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(rows), buffer := io.BytesIO())
    return buffer.getvalue()


def daily_omni(clip):
    row = {"Question": "Who?", "Choice": LETTERED, "Answer": "B", "video_id": "v", "Type": "T"}
    row |= {"video_category": "C", "video_duration": "30s", "Explaination": "SECRET"}
    return {"qa.json": [row] * 2, "Videos.tar": archive(".tar", {"Videos/v/v_video.mp4": clip})}


def worldsense(clip):
    task = {"task_domain": "D", "task_type": "T", "question": "Who?", "answer": "B"}
    video = {"duration": "<1min", "domain": "M", "sub_category": "S", "video_caption": "SECRET"}
    video |= {"audio_class": ["Speech", "Music"], "task0": task | {"candidates": LETTERED}}
    return {
        "worldsense_qa.json": {"v": video | {"task1": task | {"candidates": LETTERED[:3]}}},
        "worldsense_videos_0.zip": archive(".zip", {"some/other.mp4": b"other"}),
        "worldsense_videos_1.zip": archive(".zip", {"any/folder/v.mp4": clip}),
    }


def mmau(clip):
    attributes = {"id": "x", "task": "sound", "difficulty": "easy", "sub-category": "S"}
    row = {"instruction": "Who?", "choices": [f"({o[0]}) {o[3:]}" for o in LETTERED]}
    row |= {"answer": "(B) a cat", "context": {"bytes": clip, "path": None}}
    return {"test_mini.parquet": parquet([row | {"other_attributes": json.dumps(attributes)}])}


def mmar(clip):
    row = {"id": "x", "audio_path": "./audio/x.wav", "question": "Who?", "choices": [*OPTIONS, ""]}
    row |= {"answer": "a cat", "modality": "M", "category": "C", "sub-category": "S"}
    row |= dict.fromkeys(("thinking", "cue", "rubric"), "SECRET")
    return {"MMAR-meta.json": [row], "mmar-audio.tar.gz": archive(".tgz", {"audio/x.wav": clip})}


def meld(clip):
    def split(folder, data):
        return archive(".tgz", {f"{folder}/dia0_utt{n}.mp4": data for n in range(2)})

    inner = {"train.tar.gz": split("train_splits", b"other"), "test_sent_emo.csv": EMOTIONS}
    inner |= {"test.tar.gz": split("output_repeated_splits_test", clip)}
    return {"MELD.Raw.tar.gz": archive(".tgz", {f"MELD.Raw/{n}": d for n, d in inner.items()})}


def voicebench(clip):
    def subset(prompt, **more):
        return parquet([{"audio": {"bytes": clip, "path": None}, "prompt": prompt, **more}])

    spoken = "SECRET?\n" + "\n".join(LETTERED) + "\nSelect one of the following: A, B, C, or D."
    splits = {"commoneval": ["test"], "sd-qa": ["aus", "usa"], "mmsu": ["law", "health"]}
    rows = {"commoneval": subset("SECRET?"), "sd-qa": subset("SECRET?", reference="Paris")}
    rows["mmsu"] = subset(spoken, reference="B")
    configs = [
        {"config_name": n, "data_files": [{"split": s, "path": f"{n}/{s}-*"} for s in some]}
        for n, some in splits.items()
    ]
    files = {f"{n}/{s}-00000-of-00001.parquet": rows[n] for n, some in splits.items() for s in some}
    return files | {"README.md": f"---\nconfigs: {json.dumps(configs)}\n---\n".encode()}


def socialomni(clip):
    def conversation(number, answer, timestamp):
        first = {"question": "Now?", "timestamp": timestamp, "correct_answer": answer}
        return {
            "video_id": f"video_{number:04}",
            "video_file": "c.mp4",
            "question_1": first | {"option_A": "YES" if number > 1 else "Yes", "option_B": "NO"},
            "question_2": {"question": "What should the girl say?", "answer": "SECRET line here."},
            "metadata": {"consistency": "consistent"},
            "full_asr": "Who is there? Secret line here. LATER",
        }

    who = {"id": 1, "video_path": "w.mp4", "question": "Who?", "options": LETTERED}
    who |= {"correct_answer": "B", "asr_content": "SECRET"}
    rows = [(1, "A", "00:02:00"), (2, "Yes", "3"), (3, "B", "00:01"), (201, "A", "1")]
    return {
        "data/level_1/dataset.json": [who],
        "data/level_2/annotations.json": {"total": 4, "data": [conversation(*r) for r in rows]},
        "data/level_1/videos/w.mp4": clip,
        "data/level_2/videos/c.mp4": clip,
    }


def ovo_labels():
    video = {"video": "set/v.mp4"}
    choice = {"question": "Who?", "answer": "SECRET", "options": OPTIONS, "gt": 1, "realtime": 1.5}
    counts = [{"realtime": 2, "count": 1}, {"realtime": 99, "count": 12}]
    return [
        {"id": 0, "task": "EPM", **video, **choice},
        {"id": 1, "task": "REC", **video, "activity": "jumping", "test_info": counts},
        {"id": 2, "task": "SSR", **video, "all_steps": ["SECRET"]}
        | {"test_info": [{"realtime": 1, "step": "stir", "type": 1}]},
        {"id": 3, "task": "CRR", **video, "question": "Who?", "answer": "SECRET"}
        | {"test_info": [{"realtime": 1, "type": 0}]},
    ]


def ovo_bench(clip):
    whole = archive(".tar", {"src_videos/set/v.mp4": clip})
    parts = {"src_videos.tar.partaa": whole[:700], "src_videos.tar.partab": whole[700:]}
    return {"ovo_bench_new.json": ovo_labels(), "chunked_videos.tar.partaa": b"unread", **parts}


LAYOUTS = (daily_omni, worldsense, mmau, mmar, meld, voicebench, socialomni, ovo_bench)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "v.mp4"
    return numbered_video(path, f"{beep()} {H264}").read_bytes()


@pytest.fixture(autouse=True)
def _labels_on_loopback(hub, monkeypatch):
    for name in ("meld.Meld", "ovo_bench.OvoBench"):
        monkeypatch.setattr(
            f"avdialog.benchmarks.recorded.{name}.labels_url", f"{hub.url}/labels.json"
        )


def publish(hub, tmp_path, name, files):
    folder = write_files(tmp_path / "copy", files)
    kept = {n: (folder / n).read_bytes() for n in files}
    Site(hub).create(make_benchmark(name).default_data, files=kept)
    return folder


def judge(body):
    right = json.dumps({"reason": "So.", "right": True})
    return counted(verdict(body, 4) if criteria_in(body) else right)


def official(name, reply, task="qa", answer="a cat", options=OPTIONS):
    label = {"answer": answer, "options": options, "right": [1]}
    return make_benchmark(name).read_official(Item("k", task, "g", {}, label), reply)


@pytest.mark.slow
@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.__name__)
def test_each_runs_from_the_hub_is_built_from_a_copy_and_is_ranked(
    tmp_path, hub, server, video, layout
):
    name, judged = layout.__name__, layout in (voicebench, socialomni)
    copy = publish(
        hub, tmp_path, name, layout(sound(0) if layout in (mmau, mmar, voicebench) else video)
    )
    server.answer = lambda body: judge(body) if body["model"] == "judge" else counted("B")
    run = avdialog.run(name, "openai:m", tmp_path / "run", judge="openai:judge" if judged else None)
    sent = [json.dumps(body) for body in server.bodies if body["model"] == "m"]
    assert (run["complete"], "overall" in run["summary"]) == (True, True)
    assert all("input_audio" in body and "SECRET" not in body for body in sent)
    assert any("not the published set" in note for note in run["notes"])
    assert all(row["reply"] == "B" for row in checked_rows(run).values())
    assert cli("data", "check", copy, "--benchmark", name).exit_code == 0

    avdialog.build(name, tmp_path / "built", source=copy)
    card = (tmp_path / "built" / "README.md").read_text()
    assert all(
        words in card for words in ("For evaluation only", "github.com/", "not be redistributed")
    )
    assert cli("submit", tmp_path / "run", "--to", tmp_path / "results").exit_code == 0
    for data in (name, tmp_path / "built"):
        [entry] = open_board(tmp_path / "results", [data]).entries(name)
        assert str(entry.signature) == run["signature"]
        assert all(entry.scores[task].value == t["score"] for task, t in run["tasks"].items())


@pytest.mark.parametrize(
    "layout", [daily_omni, worldsense, mmau, mmar, meld], ids=lambda f: f.__name__
)
def test_a_local_copy_gives_its_media_and_scores_without_it(tmp_path, layout):
    name, copy = layout.__name__, write_files(tmp_path / "copy", layout(b"the clip"))
    dataset = opened(copy, name)
    report = scored(tmp_path, copy, {item.key: letter(item) for item in dataset.items}, name)
    assert report["summary"]["overall"] == 100
    assert set(media_of(dataset, "video") + media_of(dataset)) == {b"the clip"}
    assert not any("SECRET" in asked(dataset, name, item) for item in dataset.items)


def test_the_whole_archive_of_meld_is_its_data(tmp_path):
    copy = write_files(tmp_path, meld(b"the clip"))
    assert media_of(opened(copy / "MELD.Raw.tar.gz", "meld"), "video") == [b"the clip"] * 2


def test_copies_of_mmau_are_the_same_data(tmp_path):
    row = {"id": "x", "question": "Who?", "answer": "a cat", "task": "sound", "difficulty": "easy"}
    row |= {"sub-category": "S", "audio_id": "./a/x.wav"}
    flat = parquet([row | {"choices": json.dumps(OPTIONS), "audio": {"bytes": b"x", "path": None}}])
    layouts = [
        mmau(b"x"),
        {"mmau-test-mini.json": [row | {"choices": OPTIONS}]},
        {f"data/{split}-00000-of-00001.parquet": flat for split in ("test", "test_mini")},
    ]
    copies = (write_files(tmp_path / str(n), files) for n, files in enumerate(layouts))
    assert len({opened(copy, "mmau").fingerprints["qa"] for copy in copies}) == 1
    assert media_of(opened(tmp_path / "2/data/test_mini-00000-of-00001.parquet", "mmau")) == [b"x"]


def test_worldsense_counts_a_video_under_each_of_its_audio_classes(tmp_path):
    copy = write_files(tmp_path / "copy", worldsense(b"x"))
    rows = scored(tmp_path, copy, ["B", "A"], "worldsense")["details"]["by_audio_class"]["rows"]
    assert {name: row["accuracy"]["value"] for name, row in rows.items()} == {
        "Music": 50,
        "Speech": 50,
    }


def test_labels_that_the_hub_lacks_come_from_their_repository_if_unchanged(
    tmp_path, hub, monkeypatch
):
    publish(hub, tmp_path, "ovo_bench", {"src_videos.tar": archive(".tar", {})})
    labels, serve = json.dumps(ovo_labels()).encode(), hub.handle
    hub.handle = lambda method, path, *rest: (
        (200, {}, labels) if path == "/labels.json" else serve(method, path, *rest)
    )
    with pytest.raises(avdialog.InputError, match=r"has no ovo_bench_new\.json"):
        opened(OvoBench.default_data, "ovo_bench")
    monkeypatch.setattr(OvoBench, "labels_sha256", sha256(labels).hexdigest())
    assert len(opened(OvoBench.default_data, "ovo_bench").items) == 5


@pytest.mark.slow
@pytest.mark.parametrize("form", ["source", "clips", "one archive"])
def test_ovo_bench_shows_nothing_from_its_moment_on(tmp_path, video, form):
    clips = {f"chunked_videos/{name}.mp4": video for name in ("0", "1_0", "1_1", "2_0", "3_0")}
    files = ovo_bench(video) if form == "source" else {"ovo_bench_new.json": ovo_labels(), **clips}
    data = write_files(tmp_path / "data", files)
    if form == "one archive":
        whole = archive(".tar", {name: (data / name).read_bytes() for name in files})
        data = write_files(tmp_path, {"all.tar": whole}) / "all.tar"
    dataset = opened(data, "ovo_bench")
    last = {
        item.key: max(map(frame_number, sample_frames(dataset.files(item)["video"][0], 64).frames))
        for item in dataset.items
    }
    assert last == {"EPM/0": 14, "REC/1/0": 19, "REC/1/1": 39, "SSR/2/0": 9, "CRR/3/0": 9}


def test_socialomni_keeps_its_core_split_and_joins_when_with_how(tmp_path, server):
    copy, server.answer = write_files(tmp_path / "copy", socialomni(b"x")), judge
    cuts = {item.key: item.inputs.get("until") for item in opened(copy, "socialomni").items}
    when = {f"when/video_000{n}": cut for n, cut in ((1, 2), (2, 3), (3, 1))}
    assert cuts == {"who/1": None, **when, "how/video_0001": 2, "how/video_0002": 3}
    replies = dict(zip(cuts, ("B", "Yes", "No.", "B", "Hello.", "Hi."), strict=True))
    report = scored(tmp_path, copy, replies, "socialomni", judge="openai:judge")
    task, summary = report["tasks"]["when"], report["summary"]
    assert [task["score"], task["f1_yes"], task["macro_f1"]] == pytest.approx([200 / 3] * 3)
    assert (report["tasks"]["how"]["score"], summary["quality"], summary["joint"]) == (75, 75, 37.5)


@pytest.mark.slow
def test_socialomni_becomes_partner_items_that_end_before_the_line(tmp_path, video):
    copy = write_files(tmp_path / "copy", socialomni(video))
    assert avdialog.build("partner_socialomni", tmp_path / "built", source=copy) == {"next_turn": 2}
    dataset = opened(tmp_path / "built", "partner")
    first = dataset.items[0]
    assert (first.inputs["role"], first.hidden["reference"]) == ("the girl", "SECRET line here.")
    assert [turn["text"] for turn in first.inputs["history"]] == ["Who is there?"]
    assert max(map(frame_number, sample_frames(dataset.files(first)["video"][0], 64).frames)) == 19
    assert cli("data", "check", tmp_path / "built").exit_code == 0


def test_voicebench_sends_sound_alone_and_its_judge_reads_the_words(tmp_path, server):
    copy = write_files(tmp_path / "copy", voicebench(sound(0)))
    server.answer = lambda body: (
        judge(body) if body["model"] == "judge" else counted("It is a cat.")
    )
    report = avdialog.run(
        "voicebench", "openai:m", tmp_path / "run", data=copy, judge="openai:judge"
    )
    scores = {name: task["score"] for name, task in report["tasks"].items()}
    assert scores == {"commoneval": 80, "sd-qa": 100, "mmsu": 100}
    assert (report["tasks"]["commoneval"]["rating"], report["summary"]["overall"]) == (4, None)
    assert list(report["details"]["by_split"]["rows"]) == ["mmsu, health", "mmsu, law"]
    words = [(body["model"], words_in(body)) for body in server.bodies]
    assert all("SECRET?" in text if model == "judge" else not text for model, text in words)


@pytest.mark.parametrize(
    ("name", "reply", "read"),
    [
        ("daily_omni", "Based on the video, C", "C"),
        ("daily_omni", "It is a dog, so D.", "A"),
        ("daily_omni", "user\nA or B?\nassistant\nb)", "B"),
        ("daily_omni", "答案是B", "B"),
        ("daily_omni", "None fits.", None),
        ("worldsense", "Based on the video, C", "B"),
        ("worldsense", "Answer: C", "C"),
        ("worldsense", "it is a cat", None),
        ("mmau", "It is a CAT!", True),
        ("mmau", "B", False),
        ("mmar", "a cat, not rain", False),
        ("mmar", "...", None),
        ("voicebench", "Not A. The correct answer is C, a car.", "C"),
        ("voicebench", "b) a cat", "B"),
        ("voicebench", "a cat", None),
        ("socialomni", "<think>A?</think>C.", "C"),
        ("socialomni", "Option A is close, but the answer is D, not B", "D"),
        ("socialomni", "B or maybe C", "C"),
        ("socialomni", "Nobody", None),
        ("ovo_bench", "A or B", True),
        ("ovo_bench", "a cat", False),
    ],
)
def test_official_readings(name, reply, read):
    assert official(name, reply) == read


def test_official_readings_of_words_and_counts():
    assert [official("socialomni", reply, "when") for reply in ("Yes!", "Not now")] == ["A", "B"]
    assert [official("ovo_bench", r, "SSR", "No") for r in ("N", "Nothing", "no")] == [
        True,
        True,
        False,
    ]
    assert [official("ovo_bench", r, "REC", 12) for r in ("1 or 2", "twelve")] == [True, False]


@pytest.mark.parametrize(("rules", "score"), [("strict", 50), ("official", 100)])
def test_only_the_official_scorer_leaves_a_missing_reply_out(tmp_path, rules, score):
    copy = write_files(tmp_path / "copy", daily_omni(b"x"))
    report = scored(tmp_path, copy, ["B", None], "daily_omni", rules=rules)
    assert (report["summary"]["overall"], report["tasks"]["qa"]["missing"]) == (score, 1)
    assert ("left out" in str(report)) == (rules == "official")


def test_the_official_rule_reads_a_saved_reply_as_it_was_written(tmp_path):
    copy, replies = write_files(tmp_path / "copy", daily_omni(b"x")), ["<think>A?</think>B"] * 2
    reports = (
        scored(tmp_path, copy, replies, "daily_omni", rules=r) for r in ("strict", "official")
    )
    assert [report["summary"]["overall"] for report in reports] == [100, 0]
