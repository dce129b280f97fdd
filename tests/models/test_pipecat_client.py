"""The example Pipecat client, against a replay of what a real agent sent."""

import asyncio
import json
from base64 import b64decode
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from aiohttp import WSMsgType, web

from avdialog.base.errors import InputError, ItemError
from avdialog.base.imports import import_python_file
from avdialog.models.registry import model_settings, open_model
from avdialog.protocols.duplex.playback import Playback
from support.cases import ROOT
from support.loopback import served
from support.outlets import Stream, until
from support.pipecat_agent import CLIENT, EXAMPLE
from support.server import free_port

RECORDED = json.loads((ROOT / "tests" / "data" / "peers" / "pipecat-barge-in.json").read_text())
CHUNK, CHUNKS = 0.04, 500


@contextmanager
def replaying(after_ten=None):
    """`after_ten` is an async function of the socket, which takes over after that many chunks."""
    agent = SimpleNamespace(received=[], read=0, closed=False)

    async def replay(request):
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        async for message in socket:
            if message.type is WSMsgType.PONG:
                agent.read += 1
                continue
            agent.received.append(message.data)
            chunks = len(agent.received) - 2
            if after_ten and chunks == 10:
                await after_ten(socket)
                agent.read = CHUNKS
            elif chunks:  # the first message is answered, and the second is not
                for frame in RECORDED["frames"].get(str(max(0, chunks)), []):
                    await socket.send_bytes(b64decode(RECORDED.get(frame, frame)))
                if chunks > 0:
                    await socket.ping()  # its answer shows that the client has read these
        agent.closed = True
        return socket

    app = web.Application()
    app.router.add_get("/ws", replay)
    with served(app) as port:
        agent.url = f"ws://127.0.0.1:{port}/ws"
        yield agent


def heard(agent):
    async def run():
        model = open_model(model_settings({"model": CLIENT, "options": {"url": agent.url}}, "test"))
        playback = Playback(lambda: stream.time, CHUNK * CHUNKS, is_real_time=True)
        async with model.duplex().session("Answer what I ask.", playback) as session:
            stream = Stream(session, model.duplex().rate, playback)
            for sent in range(1, CHUNKS + 1):
                await stream.sound(CHUNK)
                await until(lambda sent=sent: agent.read >= sent)
                await asyncio.sleep(0)
        await until(lambda: agent.closed)
        return playback.heard().utterances

    return asyncio.run(run())


def test_an_interrupted_story_keeps_the_words_that_were_played_and_the_next_answer_follows():
    with replaying() as agent:
        *story, answer = heard(agent)
    assert agent.received[:3] == [b64decode(message) for message in RECORDED["accepted"]]
    assert " ".join(each["text"] for each in story) == (
        "Once upon a time, there was a dragon named Zorvath. Zorvath lived in the mountains and "
        "had many friends who loved him dearly. One day, Zorvath"
    )
    assert story[-1]["end"] == pytest.approx(13.96, abs=CHUNK)
    assert answer["text"] == "The capital of France is Paris."
    assert answer["start"] == pytest.approx(16.44, abs=0.1)


def test_words_that_an_agent_confirms_one_by_one_are_given_once():
    transcript = import_python_file(EXAMPLE / "client.py").Transcript()
    transcript.coming += ["One", "two", "three", "four."]
    given = transcript.confirm(["One"]) + transcript.play(0.8)
    for word in ("two", "three", "four.", "Unannounced."):
        given += transcript.confirm([word])
    assert (given, transcript.play(9)) == (["One", "two", "three", "four.", "Unannounced."], [])


async def hang_up(socket):
    await socket.close()


async def report_error(socket):
    client = import_python_file(EXAMPLE / "client.py")
    message = json.dumps({"type": "error", "data": {"error": "no voice", "fatal": False}})
    frame = {client.MESSAGE: client.encode({client.JSON: message.encode()})}
    await socket.send_bytes(client.encode(frame))


@pytest.mark.parametrize(
    ("after_ten", "problem"), [(hang_up, "sent CLOSE|closing"), (report_error, "no voice")]
)
def test_an_agent_that_breaks_is_not_scored_as_silent(after_ten, problem):
    with replaying(after_ten) as agent, pytest.raises(ItemError, match=problem):
        heard(agent)


def test_with_no_agent_the_run_stops():
    with pytest.raises(InputError, match="no Pipecat agent answers"):
        heard(SimpleNamespace(url=f"ws://127.0.0.1:{free_port()}/ws"))
