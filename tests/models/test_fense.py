import hashlib
import json
import socket
import subprocess
import sys
import time

import pytest

from avdialog.models.audio import fense
from avdialog.models.audio import fense as fense_files
from avdialog.models.audio.fense import (
    DETECTOR,
    DetectorUnavailableError,
    EmbeddingUnavailableError,
    Fense,
    locate_fense_files,
)
from support.hub import fake_hub
from support.tiny_models import tiny_detector

pytestmark = pytest.mark.slow

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return tiny_detector(tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="module")
def embedding():
    return str(locate_fense_files(MINILM, None).embedding)


@pytest.fixture
def hub(monkeypatch, tmp_path, checkpoint, embedding):
    """A loopback server in place of both the Hub and the detector's host."""
    with fake_hub(monkeypatch, tmp_path / "hub") as hub:
        digest = hashlib.sha256(checkpoint.read_bytes()).hexdigest()
        monkeypatch.setattr(fense_files, "DETECTOR_URL", f"{hub.url}/detector")
        monkeypatch.setattr(fense_files, "DETECTOR_SHA256", digest)
        monkeypatch.setenv("FENSE_DATA", str(tmp_path / "data"))
        yield hub


def test_numbers_match_an_independent_computation(embedding, checkpoint):
    import torch
    from transformers import AutoModel, AutoTokenizer, BertConfig, BertModel

    scorer = Fense(locate_fense_files(embedding, str(checkpoint)))
    caption = "A Dog barks, twice! " * 6
    references = ["a dog is barking", "Rain falls on a tin roof."]
    measure = scorer.measure(caption, references)

    tokenizer, model = (
        AutoTokenizer.from_pretrained(embedding),
        AutoModel.from_pretrained(embedding),
    )
    own, *others = (
        model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0).detach()
        for text in [caption, *references]
    )
    cosines = [float(torch.cosine_similarity(own, other, dim=0)) for other in others]
    assert measure.similarity == pytest.approx(sum(cosines) / 2, abs=1e-5)

    base = checkpoint.parent / "bert"
    weights = torch.load(checkpoint)["state_dict"]
    bert = BertModel(BertConfig.from_pretrained(base)).eval()
    bert.load_state_dict({key: weights[f"encoder.{key}"] for key in bert.state_dict()})
    for text, cleaned in [(caption, "a dog barks twice " * 6), ("It's RAIN.", "its rain")]:
        tokens = AutoTokenizer.from_pretrained(base)(
            cleaned, truncation=True, padding="max_length", max_length=64, return_tensors="pt"
        )
        first = bert(**tokens).last_hidden_state[0, 0].detach()
        expected = float(torch.sigmoid(weights["clf.weight"][5] @ first + weights["clf.bias"][5]))
        assert scorer.measure(text, ["x"]).error_probability == pytest.approx(expected, abs=1e-5)


def test_without_a_detector(embedding):
    scorer = Fense(locate_fense_files(embedding, None))
    assert scorer.measure("a bell", ["a bell"]) == fense.FenseScores(pytest.approx(1), None)
    with pytest.raises(ValueError, match="at least one reference"):
        scorer.measure("a bell", [])


def test_locating_does_not_import_torch(embedding, checkpoint):
    code = (
        "import sys; from avdialog.models.audio.fense import locate_fense_files;"
        "locate_fense_files(*sys.argv[1:]);"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, MINILM, checkpoint], check=True)


def test_the_detector_is_downloaded_once(hub, embedding, checkpoint, capsys):
    hub.files["/detector"] = checkpoint.read_bytes()
    files = locate_fense_files(embedding, DETECTOR)
    assert locate_fense_files(embedding, DETECTOR) == files
    assert list(files.detector.parent.iterdir()) == [files.detector]
    assert hub.asked.count("/detector") == 1
    assert capsys.readouterr().err == f"Downloading {DETECTOR} for FENSE.\n"
    files.detector.write_bytes(b"damaged")
    with pytest.raises(DetectorUnavailableError, match="wrong checksum"):
        locate_fense_files(embedding, DETECTOR)


def test_a_bad_download_is_not_kept(hub, embedding, tmp_path):
    hub.files["/detector"] = b"something else"
    with pytest.raises(DetectorUnavailableError, match="wrong checksum"):
        locate_fense_files(embedding, DETECTOR)
    assert not list((tmp_path / "data").iterdir())


def test_only_the_needed_embedding_files_are_downloaded(hub, capsys):
    needed = ["config.json", "modules.json", "vocab.txt", "model.safetensors", "1_Pool/config.json"]
    names = [*needed, "pytorch_model.bin", "tf_model.h5", "onnx/model.onnx", "README.md"]
    listing = {"id": "a/b", "siblings": [{"rfilename": name} for name in names]}
    hub.files["/api/models/a/b"] = json.dumps(listing).encode()
    hub.files |= {f"/a/b/resolve/main/{name}": b"[]" for name in names}
    folder = locate_fense_files("a/b", None).embedding
    assert {p.relative_to(folder).as_posix() for p in folder.rglob("*.*")} == set(needed)
    hub.asked.clear()
    assert locate_fense_files("a/b", None).embedding == folder
    assert not hub.asked
    assert capsys.readouterr().err == "Downloading a/b for FENSE.\n"


@pytest.mark.parametrize(
    ("cause", "reason"), [("refused", "HTTP 403"), ("offline", "OFFLINE"), ("down", "Connect")]
)
def test_unavailable_models_fail_at_once(hub, embedding, monkeypatch, capsys, cause, reason):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if cause == "down":
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
            monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
            monkeypatch.setattr(fense_files, "DETECTOR_URL", url)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", cause == "offline")
        for name, kind in [
            (fense_files.EMBEDDING, EmbeddingUnavailableError),
            (embedding, DetectorUnavailableError),
        ]:
            start = time.monotonic()
            with pytest.raises(kind, match=reason) as caught:
                locate_fense_files(name, DETECTOR)
            assert time.monotonic() - start < 1
            assert "\n" not in caught.value.problem
    assert capsys.readouterr().err == ""


def test_bad_paths(embedding, tmp_path):
    with pytest.raises(EmbeddingUnavailableError, match="no such folder"):
        locate_fense_files(str(tmp_path / "absent"), None)
    with pytest.raises(EmbeddingUnavailableError, match="are missing"):
        locate_fense_files(str(tmp_path), None)
    path = tmp_path / "detector.ckpt"
    with pytest.raises(DetectorUnavailableError, match="no such file"):
        locate_fense_files(embedding, str(path))
    path.write_text("<html>")
    with pytest.raises(DetectorUnavailableError, match="not a FENSE checkpoint"):
        locate_fense_files(embedding, str(path))


def test_a_checkpoint_in_the_old_format_with_missing_weights(embedding, checkpoint, tmp_path):
    import torch

    saved = torch.load(checkpoint)
    del saved["state_dict"]["clf.bias"]
    torch.save(saved, tmp_path / "old.ckpt", _use_new_zipfile_serialization=False)
    files = locate_fense_files(embedding, str(tmp_path / "old.ckpt"))
    assert files.detector_base == checkpoint.parent / "bert"
    with pytest.raises(DetectorUnavailableError, match="state_dict"):
        Fense(files)
