import pytest

import avdialog
from support.commands import model_file
from support.levels import rows, write_levels
from support.tiny_models import tiny_text_model

pytestmark = pytest.mark.slow


def test_changed_weights_refuse_a_resume_and_miss_the_cache(tmp_path):
    folder = tiny_text_model(tmp_path / "model")
    model = model_file(tmp_path / "m.toml", f"hf:{folder}", max_tokens=2)
    levels = write_levels(tmp_path / "levels", AVQA=rows(["1", "2", "3"]))

    def cached(out, limit):
        report = avdialog.run("avi", model, tmp_path / out, data=levels, limit=limit, cache=True)
        return report["usage"]["model"]["cached"]

    assert (cached("a", 1), cached("b", 1)) == (0, 1)
    weights = bytearray((folder / "model.safetensors").read_bytes())
    weights[-4] ^= 1
    (folder / "model.safetensors").write_bytes(weights)
    for limit in (1, 2):  # a finished run, and one with more to ask
        with pytest.raises(avdialog.InputError, match="revision was"):
            cached("a", limit)
    assert cached("c", 1) == 0
