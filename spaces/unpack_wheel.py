"""Makes avdialog importable on a Space, from the wheel that `avdialog publish` put beside it.

A Space installs requirements.txt before it has its other files, and cannot download from its own
repository while that is private. So requirements.txt names the wheel's dependencies, and not it.
"""

import atexit
import shutil
import sys
import tempfile
from pathlib import Path


def unpack(wheel: str) -> None:
    folder = tempfile.mkdtemp(prefix="avdialog-wheel-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    shutil.unpack_archive(Path(__file__).parent / wheel, folder, "zip")
    sys.path.insert(0, folder)
