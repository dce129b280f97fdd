"""What the runner is measured beside: `rivals.py NAME FOLDER URL CONCURRENCY`."""

import asyncio
import base64
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def rows(folder: Path) -> list[dict]:
    return [row["input"] for row in json.loads((folder / "data.json").read_text())]


async def bare(folder: Path, url: str, concurrency: int) -> None:
    """Read, encode, send and parse, and nothing else."""
    import aiohttp

    queue = iter(rows(folder))

    async def worker(session: aiohttp.ClientSession) -> None:
        for row in queue:
            data = base64.b64encode((folder / row["audio_list"][0]).read_bytes()).decode()
            audio = {"type": "input_audio", "input_audio": {"data": data, "format": "wav"}}
            content = [audio, {"type": "text", "text": row["question"]["text"]}]
            body = {"model": "m", "messages": [{"role": "user", "content": content}]}
            async with session.post(f"{url}/chat/completions", json=body) as response:
                await response.json()

    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        await asyncio.gather(*(worker(session) for _ in range(concurrency)))


def inspect(folder: Path, url: str, concurrency: int) -> None:
    from inspect_ai import Task, eval
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageUser, ContentAudio, ContentText, get_model

    def sample(row: dict) -> Sample:
        audio = ContentAudio(audio=str(folder / row["audio_list"][0]), format="wav")
        content = [audio, ContentText(text=row["question"]["text"])]
        return Sample(input=[ChatMessageUser(content=content)], target="yes")

    model = get_model("openai-api/local/m", base_url=url, api_key="none")
    task = Task(dataset=[sample(row) for row in rows(folder)[:600]])
    eval(task, model, max_connections=concurrency, log_dir=str(folder / "logs"), display="none")


def decoding(folder: Path, result: str, threads: int) -> None:
    """Sample each video's frames and decode its sound. Writes videos a second to `result`."""
    from avdialog.media.decoder import check_decoder
    from avdialog.media.files import MediaFile
    from avdialog.media.video import load_soundtrack, sample_frames

    def decode(row: dict) -> None:
        file = MediaFile(row["video"], folder / row["video"])
        sample_frames(file, 16)
        load_soundtrack(file)

    check_decoder()
    videos, start = rows(folder), time.time()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(decode, videos))
    Path(result).write_text(str(len(videos) / (time.time() - start)))


if __name__ == "__main__":
    name, folder, target, count = sys.argv[1:]
    work = globals()[name](Path(folder), target, int(count))
    if work:
        asyncio.run(work)
