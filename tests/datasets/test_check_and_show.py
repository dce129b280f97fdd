import pytest

from support.browser import open_page
from support.commands import cli
from support.levels import YES_NO, folder_path, questions, row, write_levels
from support.media import H264, beep, numbered_video
from support.scripts import own_dataset

IMAGE, SOUND = {"image_list": ["./a.jpg"]}, {"audio_list": ["./a.wav"]}


def boxes(size=(32, 24), **named):
    return {"bbox": named, "original_wh": list(size)}


def test_sound_data_passes(tmp_path):
    for data in (questions(tmp_path / "levels", 3), own_dataset(tmp_path / "built")):
        done = cli("data", "check", data)
        assert (done.exit_code, "Errors: 0. Warnings: 0." in done.stdout) == (0, True)


def test_every_problem_is_listed_in_one_pass(tmp_path):
    levels = write_levels(
        tmp_path / "levels",
        AMIC=[
            row({"dog": "many"}, **SOUND),
            row({"yeti": 1}, "1", options="amic_cls_list", **SOUND),
        ],
        AVL=[
            row(boxes(dog_1=[20, 0, 20, 5]), **IMAGE, **SOUND),
            row(boxes((24, 32)), "1", **IMAGE, **SOUND),
        ],
        AVM=[],
        VAR=[row([1], **IMAGE, **SOUND)],
        AVC=[row([""], **IMAGE, **SOUND)],
        AVLG=[row(boxes(frame_1=None), **IMAGE, **SOUND)],
        ASQA=[
            row("yes", "0", audio_list=["./gone.wav"]),
            row("yes", "1", audio_list=["./cut.wav"]),
            row("maybe", "2", options=YES_NO, **SOUND),
            row("yes", "pre_9", options="options_yesno", **SOUND),
            row("yes", "4"),
            row("yes", "5", audio_list=["../../../out.wav"]),
        ],
    )
    (folder_path(levels, "ASQA") / "gone.wav").unlink()
    cut = folder_path(levels, "ASQA") / "cut.wav"
    cut.write_bytes(cut.read_bytes()[:500])
    (folder_path(levels, "AVM") / "data.json").write_text("[{")
    (levels / "reasoning" / "avqa").mkdir()
    (levels / "reasoning" / "avqa" / "data.json").write_text("[]")

    done = cli("data", "check", levels)
    lines = done.stdout.splitlines()
    expected = [
        ("error", "AMIC/data.json, row 1", '"question_answer" is'),
        ("error", "AMIC/data.json, row 2", '"yeti" is not among the options'),
        ("error", "AVL/data.json, row 1", "not inside the 32x24 picture"),
        ("warning", "AVL/data.json, row 2", "the picture is 32x24"),
        ("error", "AVM/data.json, line 1", "not valid JSON"),
        ("error", "VAR/data.json, row 1", "index 1, of 1 candidates"),
        ("error", "AVC/data.json, row 1", "no reference caption"),
        ("error", "AVLG/data.json, row 1", "keys are not frame_0"),
        ("error", "avqa/data.json", "unknown task folder"),
        ("error", 'ASQA/data.json, row 1 (id "0")', "gone.wav: no such file"),
        ("error", "ASQA/data.json, row 2", "cut.wav"),
        ("error", "ASQA/data.json, row 3", '"maybe" is not among'),
        ("error", "ASQA/data.json, row 4", 'a check on "9"'),
        ("warning", "ASQA/data.json, row 4", '"options_yesno" is not defined'),
        ("error", "ASQA/data.json, row 5", "no sound"),
        ("error", "ASQA/data.json, row 6", "outside the dataset"),
    ]
    assert [parts for parts in expected if not any(all(p in x for p in parts) for x in lines)] == []
    assert (done.exit_code, lines[-1]) == (2, "Items: 12. Errors: 14. Warnings: 2.")


def test_damage_to_one_parquet_file_does_not_hide_the_others(tmp_path):
    data = own_dataset(tmp_path / "d", folders=("ASQA", "AVQA"))
    (data / "data" / "ASQA.parquet").write_bytes(b"junk")
    listed = cli("data", "check", data).stdout
    assert "ASQA.parquet cannot be read" in listed
    assert "item AVQA/1: it has no picture" in listed


@pytest.mark.slow
def test_a_silent_video_is_an_error_only_where_the_sound_is_the_question(tmp_path):
    entries = [row("yes", video="./v.mp4")]
    levels = write_levels(tmp_path, AVM=entries, AVH=entries, VSQA_V=entries)
    for folder in ("AVM", "AVH", "VSQA_V"):
        numbered_video(folder_path(levels, folder) / "v.mp4")
    assert "Errors: 1. Warnings: 1." in cli("data", "check", levels).stdout


@pytest.mark.slow
def test_the_page_plays_its_media_and_keeps_text_as_text(tmp_path):
    markup = "<img src=x onerror=alert(1)><script>alert(1)</script>"
    levels = write_levels(
        tmp_path / "levels",
        AVL=[row(boxes(**{f"{markup}_1": [8, 6, 16, 12]}), text=markup, **IMAGE, **SOUND)],
        AVM=[row("yes", video="./v.mp4"), row("no", "1", video="./gone.mp4")],
        AVR=[row([1], image_list=["./a.jpg", "./b.jpg"], **SOUND)],
    )
    numbered_video(folder_path(levels, "AVM") / "v.mp4", f"{beep()} {H264}")
    path = tmp_path / "my pages" / "items #1.html"
    assert cli("data", "show", levels, "--out", path).stdout.strip() == str(path)
    assert list(path.parent.iterdir()) == [path]  # restricted media is linked, never copied

    with open_page(path.as_uri()) as page:
        play = "async e => { e.muted = true; await e.play(); return e.duration }"
        assert page.locator("video").evaluate(play) == pytest.approx(4, abs=0.2)
        assert page.locator("audio").first.evaluate(play) > 0
        assert page.locator("img").count() == 3
        assert markup in page.locator("article").first.inner_text()
        picture, box = (page.locator(name).first.bounding_box() for name in ("img", ".box"))
        assert box["width"] / picture["width"] == pytest.approx(0.5, abs=0.01)
        assert (box["y"] - picture["y"]) / picture["height"] == pytest.approx(0.25, abs=0.01)
        assert page.locator(".chosen").inner_text().strip() == "1 ✓"
        assert page.locator(".answer").nth(1).inner_text() == "yes"
        assert "gone.mp4: no such file" in page.inner_text("body")
        assert "may not be redistributed" in page.inner_text("body")
