import json

import pytest
from aiohttp import web

from avdialog.base.errors import InputError, ItemError
from avdialog.models.base import Reply
from support.server import completion
from support.turns import replies, request

KEY = "sk-test-0123456789abcdef"
COUNTS = {
    "prompt_tokens": 90,
    "completion_tokens": 3,
    "prompt_tokens_details": {"audio_tokens": 40, "cached_tokens": 20},
}
USAGE = {
    "input_tokens": 90,
    "output_tokens": 3,
    "audio_input_tokens": 40,
    "cached_input_tokens": 20,
}


def chunk(finish=None, modality="text", **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"choices": [choice], "modality": modality, "usage": None}


def events(*chunks, end="\n"):
    data = (c if isinstance(c, str) else json.dumps(c, ensure_ascii=False) for c in chunks)
    text = f": keep-alive{end}{end}" + "".join(f"data: {each}{end}{end}" for each in data)
    return web.Response(text=text, content_type="text/event-stream")


def ask(server, *answers, **settings):
    remaining = iter(answers)
    server.answer = lambda body: next(remaining)
    return replies("openai:m", request(), **settings)[0]


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_stream_adds_up_to_its_text_thinking_and_usage(server, end):
    stream = events(
        chunk(role="assistant", reasoning="h"),
        chunk(reasoning_content="m"),
        chunk(content="是\u2028y"),
        chunk(modality="audio", content="UklGRg=="),
        chunk("stop", content="es"),
        {"choices": [], "usage": COUNTS},
        "[DONE]",
        end=end,
    )
    assert ask(server, stream, stream=True) == Reply("是\u2028yes", thinking="hm", usage=USAGE)
    assert server.bodies[0]["stream_options"] == {"include_usage": True}


@pytest.mark.parametrize(
    ("chunks", "reply"),
    [
        (
            [chunk(content="<thi"), chunk("stop", content="nk>a</think>b")],
            Reply("<think>a</think>b"),
        ),
        ([chunk("length", content="y"), chunk("stop", "audio")], Reply("y", cut_off=True)),
        ([chunk(content="y"), chunk("stop", "audio", content="AAAA")], Reply("y")),
        ([chunk(refusal="No"), chunk("stop", refusal=".")], Reply("No.", refused=True)),
        ([chunk("content_filter")], Reply("", refused=True)),
        ([chunk(audio={"transcript": "y"}), chunk("stop", audio={"data": "AAAA"})], Reply("y")),
    ],
)
def test_streams(server, chunks, reply):
    assert ask(server, events(*chunks), stream=True) == reply


def test_a_broken_stream_is_tried_again(server):
    async def dropped():
        response = web.StreamResponse()
        await response.prepare(server.request)
        await response.write(events(chunk(content="n")).body)
        server.request.transport.close()
        return response

    broken = [
        dropped(),
        events(),
        events(chunk(content="n")),
        events(chunk(content="n"), "[DONE]"),
        events(chunk(content="n"), '{"choices": [{"del'),
        events(chunk("stop", content="n"), {"error": {"message": "engine died", "code": 400}}),
        events(chunk("abort", content="n")),
        {"error": "busy"},
    ]
    assert ask(server, *broken, events(chunk("stop", content="y")), stream=True).text == "y"


def test_a_whole_response_reports_audio_and_cached_tokens(server):
    assert ask(server, {**completion("y"), "usage": COUNTS}).usage == USAGE


def test_speech_is_passed_over_for_the_text_or_read_by_its_transcript(server):
    speech = completion(None, audio={"data": "AAAA", "transcript": "said"})["choices"]
    assert ask(server, {"choices": [*speech, *completion("y")["choices"]]}).text == "y"
    assert ask(server, {"choices": speech}).text == "said"


def test_an_error_inside_a_success_is_retried_and_then_named(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    error = {**completion(""), "error": {"message": f"no upstream for {KEY}", "code": 502}}
    with pytest.raises(ItemError, match=r"reported an error: no upstream for \[key\] \(tries: 2\)"):
        ask(server, error, error, retries=1)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ({"code": 401, "message": KEY}, r"refused the key.*\[key\]"),
        ({"type": "insufficient_quota"}, "is spent"),
    ],
)
def test_a_bad_key_or_spent_quota_inside_a_success_stops_the_run(server, monkeypatch, error, cause):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(InputError, match=cause):
        ask(server, events({"error": error}), stream=True)
