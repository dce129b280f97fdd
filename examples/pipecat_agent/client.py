"""Connects avdialog to a Pipecat agent's WebSocket, which must use `ProtobufFrameSerializer`.

avdialog run dive --model python:client.py:Pipecat --out runs/pipecat
"""

import asyncio
import json
from collections import deque
from contextlib import AsyncExitStack

import aiohttp
import numpy as np

import avdialog

#: Field numbers of `Frame` in Pipecat's frames.proto, and of the frames inside it.
AUDIO, MESSAGE, INTERRUPTION = 2, 4, 5
PCM, SAMPLE_RATE, CHANNELS, JSON = 3, 4, 5, 1
READY_SECONDS, PING_SECONDS, SECONDS_A_WORD = 60, 10, 0.4


class Pipecat(avdialog.DuplexModel):
    """One connection for each stream. `rate` is the agent's `audio_in_sample_rate`."""

    takes = ("audio",)

    def __init__(self, url="ws://127.0.0.1:8765/ws", rate=16_000):
        self.url, self.rate = url, rate

    async def start(self, instruction):
        async with AsyncExitStack() as stack, asyncio.timeout(READY_SECONDS):
            http = await stack.enter_async_context(aiohttp.ClientSession())
            try:
                socket = await http.ws_connect(self.url, heartbeat=PING_SECONDS)
            except aiohttp.ClientError as error:
                raise avdialog.InputError(
                    f"no Pipecat agent answers ({type(error).__name__}).",
                    "start it, or correct `url` in the model file's [options].",
                ) from None
            stack.push_async_callback(socket.close)
            call = Call(socket, self.rate)
            await call.tell("client-ready", version="2.3.0", about={"library": "avdialog"})
            while not call.is_ready:
                await call.receive()
            if instruction:
                await call.tell(
                    "send-text", content=instruction, options={"run_immediately": False}
                )
            call.listen(stack.pop_all())
            return call


class Call:
    def __init__(self, socket, rate):
        self.socket, self.rate = socket, rate
        self.is_ready = False
        #: What arrived since the last step. An interruption begins a new result.
        self.results = deque()
        self.transcript = Transcript()

    def listen(self, resources):
        async def read():
            while True:
                await self.receive()

        self.resources, self.reader = resources, asyncio.create_task(read())

    async def step(self, time, audio, frame):
        if self.reader.done():
            self.reader.result()  # raises, so that a broken agent is not scored as silent
        pcm = np.clip(audio * 32768, -32768, 32767).astype("<i2").tobytes()
        sound = encode({PCM: pcm, SAMPLE_RATE: self.rate, CHANNELS: 1})
        await self.socket.send_bytes(encode({AUDIO: sound}))
        return self.results.popleft() if self.results else None

    async def close(self):
        self.reader.cancel()
        (error,) = await asyncio.gather(self.reader, return_exceptions=True)
        await self.resources.aclose()
        if isinstance(error, Exception):
            raise error

    async def tell(self, kind, **data):
        message = {"label": "rtvi-ai", "type": kind, "id": kind, "data": data}
        await self.socket.send_bytes(
            encode({MESSAGE: encode({JSON: json.dumps(message).encode()})})
        )

    async def receive(self):
        message = await self.socket.receive()
        if message.type is not aiohttp.WSMsgType.BINARY:
            raise ConnectionError(f"the agent sent {message.type.name}, not a protobuf frame")
        ((kind, body),) = decode(message.data).items()
        fields = decode(body)
        if kind == INTERRUPTION:
            self.results.append({"stop": True})
            self.transcript = Transcript()
        elif kind == AUDIO:
            samples = np.frombuffer(fields[PCM], "<i2").reshape(-1, fields[CHANNELS]).mean(axis=1)
            result = self.latest()
            result["audio"] = np.append(result.get("audio", []), samples / 32768)
            result["sampling_rate"] = fields[SAMPLE_RATE]
            self.say(self.transcript.play(len(samples) / fields[SAMPLE_RATE]))
        elif kind == MESSAGE:
            self.on_message(json.loads(fields[JSON]))

    def on_message(self, message):
        kind, data = message.get("type"), message.get("data")
        if kind == "bot-ready":
            self.is_ready = True
        elif kind == "bot-output" and data.get("will_be_spoken") and data["spoken_status"] == "new":
            self.transcript.coming += data["text"].split()
        elif kind == "bot-tts-text":
            self.say(self.transcript.confirm(data["text"].split()))
        elif kind in ("error", "error-response"):
            raise RuntimeError(f"the agent reported: {data['error']}")

    def say(self, words):
        for word in words:
            self.latest()["text"] = f"{self.latest().get('text', '')} {word}"

    def latest(self):
        if not self.results:
            self.results.append({})
        return self.results[-1]


class Transcript:
    """Gives words as they are spoken, so that a sentence that is cut keeps only its played share.

    Pipecat announces a sentence before its sound, and confirms it after, unless it is cut.
    """

    def __init__(self):
        #: The words that are not confirmed yet, how many were given, and the seconds they played.
        self.coming, self.given, self.seconds = [], 0, 0.0

    def play(self, seconds):
        self.seconds += seconds
        words = self.coming[self.given : round(self.seconds / SECONDS_A_WORD)]
        self.given += len(words)
        return words

    def confirm(self, words):
        rest = words[self.given :]
        del self.coming[: len(words)]
        self.given, self.seconds = max(0, self.given - len(words)), 0.0
        return rest


# The frames hold only whole numbers and bytes, so these three stand in for the protobuf package.


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(fields):
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields.items()
    )


def decode(data):
    def read_varint(at):
        if data[at] < 128:
            return data[at], at + 1
        rest, end = read_varint(at + 1)
        return data[at] & 127 | rest << 7, end

    fields, at = {}, 0
    while at < len(data):
        key, at = read_varint(at)
        value, at = read_varint(at)
        if key & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[key >> 3] = value
    return fields
