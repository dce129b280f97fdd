import subprocess
import sys

import pytest

from avdialog.base.errors import UnavailableError
from avdialog.media import decoder
from avdialog.media.decoder import check_decoder, needs_decoder


def python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_imports_and_wav_need_no_heavy_package():
    python("""
import sys
import numpy as np
from avdialog.media import audio, decoder, files, images, mp4, video
audio.load_sound(files.MediaFile("a", audio.Sound(np.zeros((1, 9), "f"), 8000).wav())).mono()
assert not {"torch", "torchcodec", "scipy"} & set(sys.modules)
""")


@pytest.mark.parametrize(
    ("name", "kind", "needed"),
    [
        ("a.png", "image", False),
        ("a.HEIC", "image", True),
        ("a.wav", "audio", False),
        ("a.flac", "audio", True),
        ("a", "video", True),
    ],
)
def test_needs_decoder(name, kind, needed):
    assert needs_decoder(name, kind) is needed


def test_a_missing_package_names_the_extra(monkeypatch):
    decoder._load.cache_clear()
    monkeypatch.setitem(sys.modules, "torchcodec", None)
    with pytest.raises(UnavailableError, match=r"pip install.*\[torch\]"):
        check_decoder()


def test_a_mismatch_with_torch_names_the_reinstall(tmp_path, monkeypatch):
    (tmp_path / "torchcodec.py").write_text("raise OSError('undefined symbol: torch_from_blob')")
    decoder._load.cache_clear()
    monkeypatch.delitem(sys.modules, "torchcodec", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UnavailableError, match=r"do not work together.*\nFix: run `.*pip install"):
        check_decoder()


@pytest.mark.slow
def test_missing_ffmpeg_libraries_name_the_system_package():
    message = python("""
import torch
from avdialog.media.decoder import check_decoder
load = torch.ops.load_library
def without_ffmpeg(path):
    if "libtorchcodec_core" in path:
        raise OSError("libavutil.so.57: cannot open shared object file")
    load(path)
torch.ops.load_library = without_ffmpeg
try:
    check_decoder()
except Exception as error:
    print(error)
""")
    assert "install ffmpeg`" in message
