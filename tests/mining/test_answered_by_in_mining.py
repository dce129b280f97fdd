"""Mined labels name the models that really wrote them."""

import pytest

import avdialog
from avdialog.mining.folder import MiningFolder
from support.media import needs_ffmpeg
from support.mined import SHORT, Llm, stand_in, talk
from support.server import completion

pytestmark = [pytest.mark.slow, needs_ffmpeg]


def test_mining_stops_when_its_model_changes_and_goes_on_under_the_new_name(
    tmp_path, server, monkeypatch
):
    stand_in(monkeypatch.setattr)
    monkeypatch.setenv("MINED_LOG", str(tmp_path / "heard"))
    llm, names = Llm(), {"m": "first", "j": "j-2026-01-01", "second": "second-in-truth"}
    server.answer = lambda body: {**completion(llm(body)), "model": names[body["model"]]}
    (tmp_path / "videos").mkdir()
    talk(tmp_path / "videos" / "a.mp4", 0)

    def mine(model, **options):
        videos, out = tmp_path / "videos", tmp_path / "out"
        avdialog.mine(videos, out, model=model, judge="openai:j", settings=SHORT, **options)

    mine("openai:m", until="filter")
    names["m"] = "second"
    with pytest.raises(avdialog.InputError, match="first answered before, and second"):
        mine("openai:m")
    assert not MiningFolder.open(tmp_path / "out").candidates()
    mine("openai:second")
    (candidate,) = MiningFolder.open(tmp_path / "out").candidates()
    assert candidate.row["provenance"]["model"].endswith(",answered_by=second-in-truth")
    assert "answered_by" not in candidate.row["provenance"]["judge"]
