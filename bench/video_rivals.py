"""Requests for videos, made without avdialog: `video_rivals.py JPEG|PNG FOLDER URL CONCURRENCY`.

JPEG is the least that a harness can do with torchcodec. PNG is lmms-eval's way of sending frames.
Both send what avdialog sends: 16 frames, and the soundtrack as a 16-bit WAV file.
"""

import asyncio
import io
import json
import os
import sys
import wave
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import pybase64
from PIL import Image
from torchcodec.decoders import AudioDecoder, VideoDecoder

FRAMES = 16


def body(path: Path, kind: str) -> bytes:
    decoder = VideoDecoder(path)
    middles = [int((n + 0.5) * len(decoder) / FRAMES) for n in range(FRAMES)]
    parts = []
    for frame in decoder.get_frames_at(middles).data:
        data = io.BytesIO()
        Image.fromarray(frame.permute(1, 2, 0).numpy()).save(data, kind, quality=90)
        parts.append(pybase64.b64encode(data.getvalue()))
    sound, data = AudioDecoder(path).get_all_samples(), io.BytesIO()
    with wave.open(data, "wb") as file:
        file.setparams((len(sound.data), 2, sound.sample_rate, 0, "NONE", ""))
        file.writeframes((sound.data.numpy().T.clip(-1, 1) * 32767).astype("<i2").tobytes())
    parts.append(pybase64.b64encode(data.getvalue()))
    # Joined as bytes, so that no time goes on a JSON encoder.
    return b'{"model": "m", "parts": ["' + b'", "'.join(parts) + b'"]}'


async def send_all(kind: str, folder: Path, url: str, concurrency: int) -> None:
    rows = json.loads((folder / "data.json").read_text())
    paths, loop = (folder / row["input"]["video"] for row in rows), asyncio.get_running_loop()
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1)

    async def worker(session: aiohttp.ClientSession) -> None:
        for path in paths:
            data = await loop.run_in_executor(pool, body, path, kind)
            async with session.post(f"{url}/chat/completions", data=io.BytesIO(data)) as response:
                await response.json()

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(worker(session) for _ in range(2 * concurrency)))


if __name__ == "__main__":
    asyncio.run(send_all(sys.argv[1], Path(sys.argv[2]), sys.argv[3], int(sys.argv[4])))
