import asyncio
import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from avdialog.base.errors import InputError
from avdialog.media.audio import load_sound, plain_wav
from avdialog.media.files import MediaFile
from avdialog.media.mp4 import encode_video
from avdialog.media.sound import Sound
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.hf.model import HFModel
from avdialog.models.hf.talker import SPEECH_CUT
from avdialog.models.inputs import SYSTEM_MOVED, SYSTEM_PROMPT
from avdialog.models.settings import HFSettings
from support import tiny_models as tiny

pytestmark = [
    pytest.mark.slow,
    # The omni processors hand tensors to numpy.
    pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning"),
    pytest.mark.filterwarnings("ignore:Passing `repetition_penalty`"),
]

BRIEF = {"talker_max_new_tokens": 6, "talker_do_sample": False}


def turn(pitch, seconds):
    wave = np.sin(np.arange(round(16_000 * seconds), dtype=np.float32) * pitch / 2546)
    return Message("user", (Attachment("audio", MediaFile("a", Sound(wave[None], 16_000).wav())),))


HISTORY = (
    Message("system", ("Be kind.",)),
    turn(200, 0.5),
    Message("assistant", ("Go on.",)),
    turn(900, 1),
)
SPEAK = Request(HISTORY, speak=True)


@pytest.fixture(scope="module", params=["2.5", "3"])
def folder(request, tmp_path_factory):
    place = tmp_path_factory.mktemp(f"omni{request.param}-")
    return tiny.tiny_omni(place, version=request.param, speaks=True)


def load(folder, **settings):
    defaults = {"max_tokens": 5, "device": "cpu", "voice": "chelsie", "takes": ["audio"]}
    return HFModel(HFSettings(model=f"hf:{folder}", **{**defaults, "extra": BRIEF, **settings}))


def ask(model, *requests):
    async def together():
        return await asyncio.gather(*map(model.reply, requests))

    return asyncio.run(together())


def test_an_omni_model_loads_its_talker_only_to_speak(folder):
    model = load(folder)
    (written,) = ask(model, Request(HISTORY))
    assert (model.capabilities.speaks, written.speech, model._talker._whole) == (True, None, None)

    first, unspoken, second = ask(model, SPEAK, Request(HISTORY), SPEAK)
    assert unspoken == written
    assert first.text == second.text != ""
    assert SPEECH_CUT in first.notes
    file = MediaFile("speech", first.speech)
    sound = load_sound(file)
    assert plain_wav(file)
    assert (sound.rate, sound.duration > 0.1, sound.samples.std() > 0) == (24_000, True, True)
    assert not any(name.startswith("thinker") for name, _ in model._talker._whole.named_modules())

    row = model._prepare(SPEAK)
    older = (folder / "spk_dict.pt").exists()
    assert (SYSTEM_PROMPT in row.prompt, SYSTEM_MOVED in first.notes) == (older, older)
    assert "Be kind." in row.prompt


def test_the_speech_is_what_the_whole_model_gives(folder):
    import torch
    import transformers

    model = load(folder, voice="Ethan")
    ask(model, SPEAK)  # loading the Talker draws random numbers
    torch.manual_seed(0)
    (reply,) = ask(model, SPEAK)

    whole = getattr(transformers, model._talker._class).from_pretrained(folder)
    options = {f"thinker_{key}": value for key, value in model._generator._options.items()}
    torch.manual_seed(0)
    _, waveform = whole.generate(
        **model._prepare(SPEAK).inputs,
        **options,
        **BRIEF,
        speaker="Ethan",
        thinker_max_new_tokens=5,
    )
    assert reply.speech == Sound(waveform.reshape(1, -1).numpy(), 24_000).wav()


def test_it_speaks_of_a_video_with_sound_and_of_an_image(folder):
    frames = [np.zeros((64, 64, 3), np.uint8)] * 10
    clip = encode_video(frames, 10, load_sound(turn(300, 1).parts[0].file))
    still = io.BytesIO()
    Image.new("RGB", (64, 64)).save(still, "PNG")
    shown = (
        Attachment("video", MediaFile("v", clip)),
        Attachment("image", MediaFile("i", still.getvalue())),
    )
    small = {"size": {"shortest_edge": 64 * 64, "longest_edge": 64 * 64}}
    model = load(folder, takes=None, frames=2, processor=small)
    (reply,) = ask(model, Request((*HISTORY[1:3], Message("user", shown)), speak=True))
    assert load_sound(MediaFile("speech", reply.speech)).duration > 0.1


def test_an_empty_reply_has_no_speech(folder):
    (reply,) = ask(load(folder, extra={"eos_token_id": list(range(272))}), SPEAK)
    assert (reply.text, reply.speech) == ("", None)


def test_a_wrong_voice_or_option_is_refused_before_any_request(folder):
    with pytest.raises(InputError, match=r'(?i)did you mean "chelsie"'):
        load(folder, voice="Chelsea")
    with pytest.raises(InputError, match='did you mean "talker_top_k"'):
        load(folder, extra={"talker_topk": 3})
    with pytest.raises(InputError, match="talker_top_k = 'few'"):
        load(folder, extra={"talker_top_k": "few"})


def test_a_checkpoint_without_its_speech_parts_is_refused_a_voice(folder, tmp_path):
    from safetensors.torch import load_file, save_file

    copy = shutil.copytree(folder, tmp_path / "copy")
    weights = load_file(folder / "model.safetensors")
    kept = {key: value for key, value in weights.items() if "2wav." not in key}
    save_file(kept, copy / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"no weights for its \w+2wav"):
        load(copy)
    if (copy / "spk_dict.pt").exists():
        (copy / "spk_dict.pt").unlink()
        with pytest.raises(InputError, match=r"no spk_dict\.pt"):
            load(copy)


def test_a_text_model_holds_a_conversation_and_has_no_voice(tmp_path):
    folder = tiny.tiny_text_model(tmp_path)
    with pytest.raises(InputError, match="cannot speak"):
        load(folder, takes=None)
    model = load(folder, takes=None, voice=None, extra={})
    said = [replace(m, parts=(f"Line {at}.",)) for at, m in enumerate(HISTORY)]
    assert ask(model, Request(tuple(said), speak=True))[0].speech is None
    prompt = model._prepare(Request(tuple(said))).prompt
    assert prompt.startswith(
        "".join(f"<|im_start|>{m.role}\n{m.parts[0]}<|im_end|>\n" for m in said)
    )


def hears_every_turn(model):
    row = model._prepare(Request(HISTORY))
    assert row.inputs["feature_attention_mask"].sum(dim=1).tolist() == [50, 100]
    before, after = row.prompt.split("Go on.")
    assert (before.count("<|AUDIO|>"), after.count("<|AUDIO|>")) == (1, 1)
    # Histories of unequal length share a batch, and each gets the reply that it gets alone.
    longer = (*HISTORY, Message("assistant", ("",)), turn(400, 0.3))
    requests = [Request(HISTORY[:2]), Request(HISTORY), Request(longer)]
    assert ask(model, *requests) == [ask(model, each)[0] for each in requests]


def test_an_omni_model_hears_every_turn_of_a_history(folder):
    hears_every_turn(load(folder))


def test_an_audio_model_hears_every_turn_of_a_history(tmp_path):
    hears_every_turn(load(tiny.tiny_qwen2_audio(tmp_path), voice=None, extra={}))
