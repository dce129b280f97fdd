"""What settings say of a model before it is loaded."""

import asyncio
import sys

import pytest

from avdialog.models.base import Capabilities
from avdialog.models.registry import local_version, open_model, read_settings
from avdialog.models.settings import VOICE_FREE
from avdialog.models.tts import settings as voices
from support.commands import model_file

CASCADE = {
    "see.model": "gemini:eyes",
    "see.takes": ["image"],
    "see.requests_per_minute": 60,
    "hear.model": "openai:ears",
    "answer.model": "openai:m",
    "answer.takes": ["video"],
}


@pytest.mark.parametrize(
    ("model", "settings", "expected"),
    [
        ("openai:m", {"voice": "a", "takes": ["audio"]}, Capabilities({"audio"}, speaks=True)),
        ("gemini:m", {"tokens_per_minute": 9}, Capabilities(rate_limited=True)),
        ("realtime:m", {}, Capabilities(speaks=True, streams=True)),
        ("gemini-live:m", {"tick": 1}, Capabilities(streams=True)),
        ("baseline:random", {}, Capabilities(reads_media=False)),
        ("baseline:pauses", {}, Capabilities(streams=True, reads_media=False)),
        ("cascade", CASCADE, Capabilities({"image", "audio"}, rate_limited=True)),
    ],
)
def test_settings_tell_what_the_adapter_can_do(server, tmp_path, model, settings, expected):
    read = read_settings(model_file(tmp_path / "m.toml", model, **settings))
    adapter = open_model(read)
    assert read.capabilities == adapter.capabilities == expected
    assert (adapter.duplex() is not None) == expected.streams
    with pytest.raises(AttributeError):
        adapter.capabilities = Capabilities()
    asyncio.run(adapter.close())


def test_a_cascade_ignores_every_field_that_cannot_change_a_voice():
    kinds = (kind for name, kind in vars(voices).items() if name.endswith("Settings"))
    assert {field for kind in kinds for field in kind.FREE} == VOICE_FREE


def test_code_is_hashed_without_importing_its_package(tmp_path, monkeypatch):
    (folder := tmp_path / "outer" / "inner").mkdir(parents=True)
    (folder.parent / "__init__.py").write_text("")
    (folder / "mine.py").write_text("def make(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    by_name = local_version(read_settings("python:outer.inner.mine:make"))
    assert by_name == local_version(read_settings(f"python:{folder}/mine.py:make"))
    assert "outer" not in sys.modules
