import pytest

from support import tiny_models as tiny
from support.tables import animal_rows, write_rows


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """A tiny text model with dropout, which would show if it were asked in training mode."""
    return tiny.tiny_text_model(tmp_path_factory.mktemp("tiny"), attention_dropout=0.3)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("data") / "animals.jsonl", animal_rows(4))
