import json
import shutil

import pytest

import avdialog
from avdialog.models.registry import model_files, read_settings
from support.cases import CASES, needs_cases
from support.commands import cli, journal
from support.levels import folder_path, questions, row, write_levels

SOURCE = """
import json

def plain():
    return lambda messages: print("chatter") or "yes"

def awaited(word="no"):
    async def reply(messages):
        return word
    return reply

def faulty():
    def reply(messages):
        text = messages[-1]["content"][-1]["text"]
        return 1 / 0 if "0?" in text else None if "1?" in text else next(iter(()))
    return reply

def describing():
    def reply(messages):
        found = []
        for part in messages[-1]["content"][:-1]:
            if part["type"] == "audio":
                found.append(round(part["audio"].shape[1] / part["sampling_rate"]))
            else:
                image = part["video"][0] if part["type"] == "video" else part["image"]
                found.append([image.mode, *image.size])
        return json.dumps(found)
    return reply
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return questions(tmp_path / "levels", 3)


def test_a_module_in_the_current_folder_runs_and_its_prints_stay_out_of_json(here):
    done = cli("run", "avi", "--data", here, "--model", "python:mine:plain", "--out", "r", "--json")
    assert json.loads(done.stdout)["tasks"]["ASQA"]["score"] == 100


def test_an_async_model_gets_its_options_from_the_model_file(here, tmp_path):
    (tmp_path / "m.toml").write_text('model = "python:mine.py:awaited"\n[options]\nword = "yes"')
    assert avdialog.run("avi", "m.toml", "r", data=here)["tasks"]["ASQA"]["score"] == 100


def test_its_faults_fail_items_and_are_never_answers(here):
    report = avdialog.run("avi", "python:mine.py:faulty", "r", data=here)
    assert (report["tasks"]["ASQA"]["score"], report["tasks"]["ASQA"]["failed"]) == (None, 3)
    assert all(cause in str(report) for cause in ("ZeroDivisionError", "NoneType", "StopIteration"))


@needs_cases
@pytest.mark.slow
def test_every_shared_media_file_reaches_a_model(here, tmp_path):
    files = sorted(path for path in (CASES / "media").iterdir() if path.suffix != ".md")
    levels = write_levels(tmp_path / "l", AVQA=[])
    entries = []
    for path in files:
        shutil.copy(path, folder_path(levels, "AVQA"))
        field = {".wav": "audio_list", ".mp3": "audio_list"}.get(path.suffix, "image_list")
        is_video = path.suffix in (".mp4", ".mkv", ".webm")
        entries.append(
            row("1", path.name, **({"video": path.name} if is_video else {field: [path.name]}))
        )
    write_levels(levels, AVQA=entries)
    assert avdialog.run("avi", "python:mine.py:describing", "r", data=levels)["complete"]
    lines = journal(tmp_path / "r" / "replies")
    got = {files[int(line["key"][5:])].name: json.loads(line["output"]["text"]) for line in lines}
    assert got["nasa_13013_rotated.mp4"] == [["RGB", 270, 480]]
    assert got["nasa_13013.mp4"] == [["RGB", 480, 270], 13]
    assert got["sine_mono_s32_8000.wav"] == [4]
    assert all(got.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('model = "openai:m"\nframe = 4', 'unknown setting "frame".*\n.*did you mean "frames"'),
        ('model = "openai:m"\nframes = 0', '"frames": Input should be greater'),
        ('model = "openai:m"\napi_key = "sk-secret"', "key_env"),
        ('model = "openai:m"\nkey_env = "sk-secret"', '"key_env"'),
        ('model = "python:m:f"\n[options]\nOPENAI_API_KEY = "sk-secret"', "key_env"),
        ('model = "openai:m"\nextra.headers = [{x-api-key = "sk-secret"}]', "key_env"),
        ("frames = 4", '"model" is missing'),
        ('model = "gpt-4o"', "is not a model"),
        ('model = "baseline:best"', 'unknown baseline "best"'),
        ('model = "cascade"\n[hear]\nmodel = "hf:w"', r"no \[answer\] table"),
        ("model = ", "not valid TOML"),
    ],
)
def test_a_bad_model_file_is_named_without_its_secrets(tmp_path, text, cause):
    (tmp_path / "m.toml").write_text(text)
    with pytest.raises(avdialog.InputError, match=cause) as caught:
        read_settings(tmp_path / "m.toml")
    assert "m.toml" in str(caught.value)
    assert "sk-secret" not in str(caught.value)


@pytest.mark.parametrize("name", model_files())
def test_bundled_model_files_are_valid(name):
    assert read_settings(name).identity() == read_settings(model_files()[name]).identity()


@pytest.mark.parametrize("spec", ["python:absent:make", "python:mine:absent", "python:mine"])
def test_a_factory_that_cannot_be_made_is_bad_input(here, spec):
    done = cli("run", "avi", "--data", here, "--model", spec, "--out", "r")
    assert (done.exit_code, "Fix:" in done.stderr) == (2, True)
