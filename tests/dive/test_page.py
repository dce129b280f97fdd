"""The timelines of `report --html`."""

import json

import numpy as np
import pytest

import avdialog
from avdialog.base.paths import cache_dir
from avdialog.media.audio import load_sound
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from support.browser import open_page
from support.commands import cli
from support.dialogues import write_items
from support.pages import path_of, rows_of
from support.turns_on_film import film

pytestmark = pytest.mark.slow

CHECKS = {"accept": [["blue"]], "reject": []}
SLOTS = [
    {"start": 1, "end": 3, "expect": "speak", "reference": "blue", "checks": CHECKS, "cue": 0.5},
    {"start": 6, "end": 8, "expect": "silent"},
]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def run(tmp_path):
    film(tmp_path / "data" / "a.mp4", 10)
    row = {"id": "a", "task": "VTI", "duration": 10, "instruction": MARKUP, "video": "a.mp4"}
    data = write_items(tmp_path / "data", [{**row, "scenario": "a", "slots": SLOTS}])
    said = [{"start": 2, "end": 3, "text": "Blue."}, {"start": 7, "end": 7.5, "text": MARKUP}]
    (tmp_path / "said.jsonl").write_text(json.dumps({"id": "a", "utterances": said}))
    avdialog.score("dive", data, tmp_path / "said.jsonl", out=tmp_path / "run")
    return tmp_path / "run"


def strength(sound, hertz, start, end):
    wave = sound.samples[0, int(start * sound.rate) : int(end * sound.rate)]
    return 2 * abs(np.mean(wave * np.exp(2j * np.pi * hertz * np.arange(len(wave)) / sound.rate)))


def test_the_page_draws_and_plays_an_instance(run, tmp_path):
    assert cli("report", run, "--html", tmp_path / "my page.html").exit_code == 0
    with open_page((tmp_path / "my page.html").as_uri()) as page:
        lanes = page.locator(".lanes")
        lanes.scroll_into_view_if_needed()
        box, bars = lanes.bounding_box(), page.locator(".lanes .span").all()
        starts = [10 * (bar.bounding_box()["x"] - box["x"]) / box["width"] for bar in bars]
        assert starts == pytest.approx([1, 6, 2, 7], abs=0.02)
        assert [bar.get_attribute("class") for bar in bars] == ["span good", "span bad"] * 2
        assert (page.locator("img").count(), MARKUP in page.locator("article").text_content()) == (
            0,
            1,
        )
        lanes.click(position={"x": box["width"] / 2, "y": 62})
        page.wait_for_function("() => document.querySelector('video').currentTime > 5.2")
        assert page.evaluate("() => document.querySelector('audio').duration") == pytest.approx(10)


def test_the_sound_is_the_input_with_the_models_speech_on_one_clock(run, tmp_path):
    def mix(folder):
        cli("report", folder, "--html", tmp_path / "page.html")
        (row,) = rows_of(tmp_path / "page.html").values()
        path = path_of(row["timeline"]["sound"]["url"])
        # The data states no terms, so nothing that holds its sound may lie beside the page.
        assert (path.parent, (tmp_path / "page_files").exists()) == (cache_dir() / "pages", False)
        return load_sound(MediaFile(path.name, path))

    hummed = mix(run)
    assert [strength(hummed, 330, *span) > 0.03 for span in ((1, 2), (2, 3), (3, 4))] == [0, 1, 0]

    times = np.arange(80_000) / 8000
    wave = 0.3 * np.sin(2 * np.pi * 900 * times) * ((times >= 2) & (times < 3))
    (tmp_path / "said").mkdir()
    (tmp_path / "said" / "a.wav").write_bytes(Sound(wave.astype("f")[None], 8000).wav())
    options = {"out": tmp_path / "spoken", "settings": {"recogniser": "none"}}
    avdialog.score("dive", tmp_path / "data", tmp_path / "said", **options)
    sound = mix(tmp_path / "spoken")
    heard = [strength(sound, 900, *span) for span in ((1.9, 2), (2, 2.1), (3, 3.1))]
    assert heard == pytest.approx([0, 0.3, 0], abs=0.02)
    assert strength(sound, 1000 / (2 * np.pi), 0, 10) == pytest.approx(0.1, abs=0.02)


def test_without_its_data_the_page_says_so_and_keeps_its_timelines(run, tmp_path):
    (tmp_path / "data").rename(tmp_path / "moved")
    done = cli("report", run, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert (
        "--data" in done.stderr,
        "media is not shown" in page,
        "1 on time, 1 false alarm" in page,
    ) == (
        1,
        1,
        1,
    )
    cli("report", run, "--html", tmp_path / "page.html", "--data", tmp_path / "moved")
    (row,) = rows_of(tmp_path / "page.html").values()
    assert path_of(row["timeline"]["sound"]["url"]).is_file()


def test_the_chance_level_is_the_best_blind_policy(run):
    made = avdialog.report(run).result
    levels = made.benchmark.chance_levels(made.inputs)
    # A word at 2 s answers, and one at 6 s breaks the silence. Silence does the opposite.
    assert levels["decision"].value == levels["VTI.decision"].value == 50
    assert "ways to speak by the clock" in levels["decision"].how
