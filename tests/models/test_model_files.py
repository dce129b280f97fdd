import re

import pytest

from avdialog.models.settings import RemoteSettings
from avdialog.models.spec import model_files, open_model, read_settings
from support.cases import ROOT
from support.turns import request


@pytest.mark.parametrize("name", model_files())
def test_a_bundled_file_is_valid_documented_and_dates_its_prices(name):
    settings = read_settings(name)
    assert settings.name
    assert f"`{name}`" in (ROOT / "docs" / "api-models.md").read_text()
    if isinstance(settings, RemoteSettings):
        assert "Well?" in str(open_model(settings).body(request()).outline())
        dated = re.search(
            r"^# .*\d{4}-\d\d-\d\d.*\n\[prices]", model_files()[name].read_text(), re.M
        )
        assert bool(dated) == bool(settings.prices)
