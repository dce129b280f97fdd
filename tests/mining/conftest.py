import shutil
from pathlib import Path

import pytest

from support.curation import make_mine
from support.media import H264, beep, numbered_video


@pytest.fixture(scope="module")
def video_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "talk.mp4"
    return numbered_video(path, f"{beep(2, 6)} {H264}", count=60)


@pytest.fixture
def mine(video_file, tmp_path):
    return make_mine(tmp_path / "mined", Path(shutil.copy(video_file, tmp_path)))
