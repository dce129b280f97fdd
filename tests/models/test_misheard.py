"""Of the cache entries of version 0.1.0, only those for a misheard sound are passed over."""

import asyncio

import numpy as np
import pytest

from avdialog.base.cache import ResponseCache
from avdialog.media.files import MediaFile
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, Capabilities, Message, ModelAdapter, Reply, Request
from avdialog.models.cache import CachedModel
from avdialog.models.registry import read_settings
from support.media import babble

VOICE = babble().samples
HISS = Sound(np.random.default_rng(0).normal(0, 3e-4, (1, 8000)).astype(np.float32), 8000)
CASCADE = 'model = "cascade"\n[hear]\nmodel = "openai:ears"\n[answer]\nmodel = "openai:m"'


class Counter(ModelAdapter):
    asked = 0

    async def reply(self, request):
        self.asked += 1
        return Reply("new")


@pytest.mark.parametrize(
    ("data", "file", "stale"),
    [
        (babble().wav(), CASCADE, False),
        (Sound(np.vstack([VOICE, VOICE]), 16_000).wav(), CASCADE, False),
        (Sound(VOICE * 0, 16_000).wav(), CASCADE, False),
        (HISS.wav(), 'model = "openai:m"', False),
        (HISS.wav(), CASCADE, True),
        (babble().wav() * 2, 'model = "openai:m"', True),
        (Sound(np.vstack([VOICE, -VOICE]), 16_000).wav(), 'model = "openai:m"', True),
    ],
    ids=["mono", "stereo", "zeros", "hiss", "transcribed hiss", "joined", "opposed"],
)
def test_an_old_entry_is_used_unless_its_sound_was_misheard(tmp_path, data, file, stale):
    (tmp_path / "m.toml").write_text(file)
    model = Counter(Capabilities())
    cached = CachedModel(model, read_settings(str(tmp_path / "m.toml")))
    request = Request((Message("user", (Attachment("audio", MediaFile("a.wav", data)),)),))
    old = {"text": "old", "refused": False, "cut_off": False, "thinking": "", "usage": {}}
    ResponseCache().put(cached._find(request)[1], {**old, "notes": [], "speech": None})
    texts = [asyncio.run(cached.reply(request)).text for _ in range(2)]
    assert (texts, model.asked) == (["new" if stale else "old"] * 2, int(stale))
