"""Hugging Face's speech-to-speech server, with Whisper, SmolLM2, and espeak-ng as its voice."""

import asyncio
import os
from contextlib import contextmanager

from aiohttp import web

from avdialog.media.wav import parse_wav
from avdialog.models.tts.espeak import Espeak
from support.loopback import served
from support.peers import HOST, installed, running
from support.server import free_port

NAME = "speech-to-speech"
EARS, MIND = "openai/whisper-tiny", "HuggingFaceTB/SmolLM2-135M-Instruct"


async def _speak(request):
    text = (await request.json())["input"]
    sound = await asyncio.to_thread(Espeak().speak, text)
    pcm = parse_wav(sound.resampled(24_000).wav()).body
    return web.Response(body=bytes(pcm), content_type="audio/pcm")


@contextmanager
def speech_to_speech(folder):
    """Gives the base URL. The server takes one session at a time."""
    from huggingface_hub import snapshot_download

    files = ["*.json", "merges.txt", "model.safetensors"]
    ears, mind = (snapshot_download(name, allow_patterns=files) for name in (EARS, MIND))
    voice = web.Application()
    voice.router.add_post("/v1/audio/speech", _speak)
    env = {"TORCH_HOME": installed(NAME, "torch"), "NLTK_DATA": installed(NAME, "nltk")}
    env = {name: os.fspath(path) for name, path in env.items()}
    env |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with served(voice) as voice_port:
        port = free_port()
        command = [
            *(installed(NAME, f"bin/{NAME}"), "serve", "--host", HOST, "--port", port),
            *("--device", "cpu", "--no_smart_turn", "--no_enable_live_transcription"),
            *("--stt", "whisper", "--stt_model_name", ears, "--stt_torch_dtype", "float32"),
            *("--llm_backend", "transformers", "--model_name", mind),
            *("--llm_torch_dtype", "float32", "--llm_gen_max_new_tokens", 24),
            *("--tts", "openai", "--openai_tts_base_url", f"http://{HOST}:{voice_port}/v1"),
        ]
        with running(command, port, folder / f"{NAME}.log", health="/v1/pool", env=env):
            yield f"ws://{HOST}:{port}/v1"
