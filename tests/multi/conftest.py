import pytest

import avdialog
from support.dialogues import Cast, dialogue, write_items


@pytest.fixture
def cast(server, tmp_path):
    return Cast(server, tmp_path)


@pytest.fixture
def talk(cast, tmp_path):
    """Runs `rows`, by default one three-line dialogue, with the cast's speaking model."""

    def run(rows=None, *, model=None, settings=(), out="run", **options):
        data = write_items(tmp_path / "data", rows or [dialogue(0)])
        chosen = {**cast.settings, **dict(settings)}
        return avdialog.run(
            "multi", model or cast.speaker, tmp_path / out, data=data, settings=chosen, **options
        )

    return run
