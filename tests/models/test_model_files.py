import re

import pytest

from avdialog.models.registry import model_files, open_model, read_settings
from avdialog.models.settings import RemoteSettings, components
from support.cases import ROOT
from support.turns import request


@pytest.mark.parametrize("name", model_files())
def test_a_bundled_file_is_valid_documented_and_dates_its_prices(name):
    settings = read_settings(name)
    assert settings.name
    assert f"`{name}`" in (ROOT / "docs" / "api-models.md").read_text()
    if isinstance(settings, RemoteSettings):
        takes_turns = getattr(settings, "dialect", "") != "vllm_omni"
        assert not takes_turns or "Well?" in str(open_model(settings).body(request()).outline())
        dated = re.search(
            r"^# .*\d{4}-\d\d-\d\d.*\n\[prices]", model_files()[name].read_text(), re.M
        )
        assert bool(dated) == bool(settings.prices)


@pytest.mark.parametrize("name", ["avqa2tts", "cap2dial"])
def test_the_cascades_use_no_model_that_is_ending(name):
    ending = re.compile(r"gemini-2|tts-1|gpt-4o|gpt-audio(-2025|$)")
    assert not any(map(ending.search, components(read_settings(name).identity()).values()))
