import sys
from importlib.util import find_spec

import numpy as np
import pytest

from avdialog.base.errors import InputError, ItemError, UnavailableError
from avdialog.media.sound import Sound
from avdialog.models.audio import mos
from avdialog.models.audio.mos import NoSpeechError, open_predictor, predictor_name
from avdialog.models.registry import open_voice

CODE = """
def peak(): return lambda samples, rate: samples.max() + len(samples) / rate
def nan(): return lambda samples, rate: float("nan")
def text(): return lambda samples, rate: "good"
"""
LOUD = Sound(np.tile(np.float32([3, 2]), (2, 4000)), 16000)


@pytest.fixture
def own(tmp_path):
    (tmp_path / "own.py").write_text(CODE)
    return f"python:{tmp_path / 'own.py'}"


@pytest.mark.slow
def test_dnsmos_gives_its_packages_score_and_hears_noise(monkeypatch):
    from speechmos import dnsmos

    # Only the package's other network reads this, and it would take numba's start-up.
    monkeypatch.setattr(dnsmos.DNSMOS, "audio_melspec", lambda *_, **__: np.zeros((900, 120)))
    speech = open_voice("espeak").speak("The kettle is on the table, next to the open window.")
    speech = Sound(speech.samples[:, : int(2.6 * speech.rate)], speech.rate)
    samples = speech.resampled(16000).samples.clip(-1, 1)
    predictor = open_predictor("dnsmos")
    clean = predictor.predict(Sound(np.vstack([speech.samples] * 2), speech.rate))
    assert clean == pytest.approx(dnsmos.run(samples[0], 16000)["ovrl_mos"], abs=1e-4)
    noise = np.random.default_rng(0).normal(0, 0.5, samples.shape).astype(np.float32)
    assert 1 < predictor.predict(Sound(samples + noise, 16000)) < clean - 0.5


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0.1, 4.4, 9.01, 10, 40])
def test_dnsmos_windows_are_its_packages(seconds):
    from unittest.mock import Mock

    from speechmos.dnsmos import DNSMOS

    samples = np.linspace(0, 1, int(seconds * 16000), dtype=np.float32)
    theirs = Mock(**{"audio_melspec.return_value": [[0]], "get_polyfit_val.return_value": [1] * 3})
    theirs.onnx_sess.run.return_value = theirs.p808_onnx_sess.run.return_value = [[[1, 1, 1]]]
    DNSMOS.__call__(theirs, samples, 16000, False)
    wanted = [call.args[1]["input_1"][0] for call in theirs.onnx_sess.run.call_args_list]
    assert np.array_equal(list(mos._dnsmos_windows(samples)), wanted)


def test_a_python_predictor_gets_mono_within_full_scale(own, tmp_path):
    predictor = open_predictor(f"{own}:peak")
    assert predictor.predict(LOUD) == 1.5
    assert predictor.name == predictor_name(f"{own}:peak")
    assert predictor.name.startswith("python:own.py:peak@")
    (tmp_path / "own.py").write_text("raise SystemExit")
    assert predictor_name(f"{own}:peak") != predictor.name


def test_no_failure_becomes_a_score(own):
    for factory, message in [("nan", "no score"), ("text", "ValueError")]:
        with pytest.raises(ItemError, match=message):
            open_predictor(f"{own}:{factory}").predict(LOUD)
    for samples in (
        LOUD.samples / 2000,
        LOUD.samples * 0,
        LOUD.samples[:, :100],
        LOUD.samples[:, :0],
    ):
        with pytest.raises(NoSpeechError):
            open_predictor(f"{own}:peak").predict(Sound(samples, 16000))


def test_missing_predictors_are_not_replaced(monkeypatch):
    monkeypatch.setattr("avdialog.base.imports.find_spec", lambda name: None)
    for spec, extra in [("dnsmos", "speech"), ("utmos", "torch")]:
        assert predictor_name(spec) == spec
        with pytest.raises(UnavailableError, match=rf"\[{extra}\]"):
            open_predictor(spec)
    with pytest.raises(InputError, match='did you mean "utmos"'):
        predictor_name("utmoss")


@pytest.mark.slow
def test_utmos_loads_from_the_hub_folder_beside_speechmos(tmp_path, monkeypatch):
    """A stand-in with the repository's layout, where torch keeps its copy."""
    import speechmos
    import torch

    folder = tmp_path / "hub" / "tarepan_SpeechMOS_v1.2.0"
    (folder / "speechmos").mkdir(parents=True)
    (folder / "speechmos" / "__init__.py").write_text("rate = lambda w, sr: w.sum(dim=1) / sr")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "urlopen", None)  # nothing may be fetched
    monkeypatch.setattr(mos, "find_spec", lambda name: name == "torchaudio" or find_spec(name))
    with pytest.raises(UnavailableError, match="UTMOS cannot be loaded"):
        open_predictor("utmos")
    (folder / "hubconf.py").write_text("from speechmos import rate\nutmos22_strong = lambda: rate")
    assert open_predictor("utmos").predict(LOUD) == 0.5
    assert sys.modules["speechmos"] is speechmos
