"""Each service's own errors and demands, in the words that its source or SDK gives."""

import json
import time
from dataclasses import replace

import pytest
from aiohttp import web

import avdialog
from avdialog.base.errors import InputError, ItemError
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment, Message, Request
from avdialog.models.http.model import ONLY_THINKING
from avdialog.models.inputs import SYSTEM_MOVED, SYSTEM_PROMPT
from avdialog.models.openai.model import SILENCE_ADDED
from support.commands import cli, journal, model_file
from support.levels import questions, wav
from support.server import completion
from support.turns import replies, request

KEY = "0123456789abcdef"
SPENT = "You exceeded your current quota, please check your plan and billing details."


def refusing(status, message="", headers=None, **fields):
    error = {"error": {"message": message, **fields}}
    return lambda body: web.json_response(error, status=status, headers=headers)


def streaming(*chunks):
    text = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return lambda body: web.Response(text=text, content_type="text/event-stream")


def then(server, *answers):
    """Answer with each in turn, and with the last from then on."""

    def answer(body):
        each = answers[min(len(server.bodies), len(answers)) - 1]
        return each(body) if callable(each) else each

    server.answer = answer


def ask(server, choice, stream, **settings):
    """The reply to one choice, sent whole or as a stream's only chunk."""
    if stream:
        choice = {"delta" if name == "message" else name: value for name, value in choice.items()}
    body = {"model": "real\x1b[0m\nname", "choices": [choice]}
    server.answer = streaming(body, {"model": "", "choices": []}) if stream else body
    return replies("openai:m", request(), stream=stream, **settings)[0]


def said(content, finish="stop", **fields):
    return {"message": {"content": content}, "finish_reason": finish, **fields}


@pytest.mark.parametrize("stream", [False, True])
class TestChoices:
    def test_the_answering_model_is_read_as_one_plain_line(self, server, stream):
        assert ask(server, said("y"), stream).answered_by == "real [0m name"

    @pytest.mark.parametrize(
        "choice",
        [
            said("no", error={"code": 502, "message": "provider dropped"}),
            {"message": {"content": "", "error": "busy"}, "finish_reason": "stop"},
            *(said("Let me", why) for why in ("network_error", "insufficient_system_resource")),
            *(said("Let me", why) for why in ("timeout", "cancelled", "ERROR_LIMIT")),
            said("", "something_new"),
            said("no", native_finish_reason="MALFORMED_RESPONSE"),
            said("no", provider_specific_fields={"native_finish_reason": "network_error"}),
        ],
    )
    def test_a_failure_inside_is_retried_and_fails_the_item(self, server, stream, choice):
        with pytest.raises(ItemError, match="tries: 2"):
            ask(server, choice, stream, retries=1)

    @pytest.mark.parametrize(
        ("choice", "refused", "cut_off"),
        [
            *((said("y", why), False, False) for why in ("eos_token", "end_turn", "COMPLETE")),
            (said("y", native_finish_reason="completed", error=None), False, False),
            (said("y", "model_length"), False, True),
            (said("y", native_finish_reason="MAX_TOKENS"), False, True),
            (said("y", "sensitive"), True, False),
            (said("y", "error", native_finish_reason="PROHIBITED_CONTENT"), True, False),
        ],
    )
    def test_other_vendors_reasons(self, server, stream, choice, refused, cut_off):
        reply = ask(server, choice, stream)
        assert (reply.text, reply.refused, reply.cut_off, reply.notes) == (
            "y",
            refused,
            cut_off,
            (),
        )

    def test_an_unknown_reason_keeps_the_text_and_is_named(self, server, stream):
        reply = ask(server, said("y", "word"), stream)
        assert (reply.text, "(word)" in reply.notes[0]) == ("y", True)

    @pytest.mark.parametrize(
        "choice",
        [
            said([{"type": "output_text", "text": "y"}, "es"]),
            said({"type": "text", "text": {"value": "yes"}}),
            said([{"type": "reasoning_text", "text": "no"}, {"text": "yes"}]),
            said([{"type": "thinking", "thinking": [{"type": "text", "text": "no"}]}, "yes"]),
            said(None, text="yes"),
            {"text": "yes", "finish_reason": "stop"},
        ],
    )
    def test_text_is_found_wherever_it_is(self, server, stream, choice):
        assert ask(server, choice, stream).text == "yes"

    @pytest.mark.parametrize(
        ("message", "cause"),
        [
            ({"content": None, "reasoning_content": "yes"}, "reasoning_content"),
            ({"reasoning_details": [{"type": "reasoning.text", "text": "yes"}]}, "reasoning"),
            ({"provider_specific_fields": {"reasoning_content": "yes"}}, "reasoning"),
            ({"content": "", "tool_calls": [{"function": {"arguments": "yes"}}]}, "tool_calls"),
            ({"content": "\n", "answer": "yes"}, "answer"),
            ({"content": [{"type": "markup", "html": "yes"}]}, "markup"),
        ],
    )
    def test_an_empty_reply_with_more_beside_it_fails_once(self, server, stream, message, cause):
        with pytest.raises(ItemError, match=cause):
            ask(server, {"message": message, "finish_reason": "stop"}, stream)
        assert len(server.bodies) == 1


def test_thinking_alone_is_an_empty_answer_once_the_server_has_told_them_apart(server, tmp_path):
    then(server, completion("yes", reasoning="hm"), completion(None, reasoning="yes"))
    report = in_a_row(server, tmp_path, 2)
    assert report["complete"]
    assert ONLY_THINKING in str(report)


@pytest.mark.parametrize(("named", "real"), [("m", "small.gguf"), ("m-2026-01-01", "m-2026-01-01")])
def test_litellms_header_stands_for_an_alias_that_it_repeats(server, named, real):
    headers = {"X-LiteLLM-Model-Name": "openai/small.gguf"}
    server.answer = web.json_response({**completion("y"), "model": named}, headers=headers)
    assert replies("openai:m", request())[0].answered_by == real


def test_a_stream_that_holds_a_finished_message_is_read_once(server):
    for deltas in ({}, {"content": "yes"}):
        server.answer = streaming({"choices": [{**said("yes"), "delta": deltas}]})
        assert replies("openai:m", request(), stream=True)[0].text == "yes"


FILTERS = [
    (400, {"code": "data_inspection_failed", "message": "Input data may be inappropriate."}),
    (400, {"code": "DataInspectionFailed", "message": "no"}),
    (400, {"code": "content_filter", "message": "The response was filtered"}),
    (400, {"message": "no", "innererror": {"code": "ResponsibleAIPolicyViolation"}}),
    (400, {"code": "content_policy_violation", "message": "no"}),
    (403, {"code": 403, "message": 'm requires moderation. Your input was flagged for "hate"'}),
]


@pytest.mark.parametrize(("status", "error"), FILTERS)
def test_a_content_filter_is_a_refusal_wherever_it_is_reported(server, status, error):
    start = {"choices": [{"delta": {"content": "Well"}}]}
    answers = [
        refusing(status, **error),
        streaming(start, {"error": error}),
        streaming(start, {"choices": [{"delta": {}, "finish_reason": "error", "error": error}]}),
        *([streaming(start, error)] if "code" in error else []),
    ]
    for server.answer in answers:
        assert replies("openai:m", request(), stream=True)[0].refused
    assert len(server.bodies) == len(answers)


def test_a_filtered_item_counts_as_wrong_and_the_run_is_complete(server, tmp_path):
    then(server, refusing(400, **FILTERS[0][1]), "yes")
    report = avdialog.run("avi", "openai:m", tmp_path / "r", data=questions(tmp_path / "l", 2))
    assert report["complete"]
    assert sorted(line["status"] for line in journal(tmp_path / "r/replies")) == ["ok", "refused"]


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [
        (400, "Access denied. Arrearage", "is unpaid"),
        (403, "Your account has been flagged", "refused the key"),
        (400, "No connected db.", "refused the key"),
        (400, "/chat/completions: Invalid model name passed in model=m.", "does not serve"),
        (400, "Start the server with --trust-request-mm-kwargs only when", "vllm serve --trust"),
        (500, "audio input is not supported - hint: provide the mmproj", r'takes = \["image"'),
        (400, "At most 0 image(s) may be provided in one prompt.", r'takes = \["audio"\]'),
        (400, "unsupported content[].type", 'video = "frames"'),
        (400, "Unsupported content part type: input_video", 'video = "frames"'),
        (400, "Invalid model name: m", "does not serve"),
        (400, "Per-request mm_processor_kwargs are disabled.", "vllm serve --trust"),
        (500, "OpenAIException - Invalid user message at index 0.", 'video = "frames"'),
    ],
)
def test_what_no_request_can_pass_stops_at_the_first(server, status, message, cause):
    server.answer = refusing(status, message)
    with pytest.raises(InputError, match=cause):
        replies("openai:m", request())
    assert len(server.bodies) == 1


@pytest.mark.parametrize("message", [SPENT, "Allocated quota exceeded, please increase it."])
class TestQuota:
    def test_one_that_clears_is_waited_out_whatever_the_retries(self, server, message):
        limit = refusing(429, message, {"Retry-After": "0"}, code="insufficient_quota")
        then(
            server,
            limit,
            streaming({"error": {"code": "insufficient_quota", "message": message}}),
            limit,
            "y",
        )
        assert replies("openai:m", request(), retries=0, stream=True)[0].text == "y"

    def test_one_that_lasts_stops_the_run(self, server, message, monkeypatch):
        monkeypatch.setattr("avdialog.models.http.endpoint.QUOTA_SECONDS", 0.05)
        server.answer = refusing(429, message, code="insufficient_quota")
        started = time.monotonic()
        with pytest.raises(InputError, match="is spent"):
            replies("openai:m", request(), request())
        assert time.monotonic() - started >= 0.05


@pytest.mark.parametrize(("status", "header", "tries"), [(500, "false", 1), (400, "true", 3)])
def test_the_server_may_say_whether_to_retry(server, status, header, tries):
    server.answer = refusing(status, "no", {"x-should-retry": header})
    with pytest.raises(ItemError):
        replies("openai:m", request(), retries=2)
    assert len(server.bodies) == tries


@pytest.mark.parametrize(
    ("path", "key", "headers"),
    [
        ("/openai/deployments/d?api-version=2024-10-21", KEY, {"api-key": KEY}),
        (
            "/openai/deployments/d?api-version=2024-10-21",
            "eyJa.b.c",
            {"Authorization": "Bearer eyJa.b.c"},
        ),
        ("/openai/v1", KEY, {"Authorization": f"Bearer {KEY}"}),
    ],
)
def test_azures_dated_endpoints_get_the_key_in_their_header(
    server, monkeypatch, path, key, headers
):
    monkeypatch.setenv("OPENAI_API_KEY", key)
    replies("openai:m", request(), base_url=server.url.removesuffix("/v1") + path)
    sent = server.headers[0]
    assert {name: sent[name] for name in ("api-key", "Authorization") if name in sent} == headers


def in_a_row(server, tmp_path, count, **settings):
    model = model_file(tmp_path / "m.toml", **settings)
    data = questions(tmp_path / "l", count)
    return avdialog.run("avi", model, tmp_path / "r", data=data, concurrency=1)


def test_a_reasoning_model_gets_its_limit_under_the_newer_name(server, tmp_path):
    words = "Unsupported parameter: 'max_tokens' is not supported with this model."
    server.answer = lambda body: refusing(400, words)(body) if "max_tokens" in body else "yes"
    assert in_a_row(server, tmp_path, 5, max_tokens=9)["complete"]
    assert [body.get("max_completion_tokens") for body in server.bodies[-5:]] == [9] * 5
    assert len(server.bodies) <= 7  # only those that were ready before the first refusal


def test_an_audio_model_gets_silence_only_where_there_is_no_sound(server):
    words = "This model requires that either input content or output modality contain audio."

    def answer(body):
        sounds = "input_audio" in str(body) or "audio" in body.get("modalities", ())
        return "y" if sounds else refusing(400, words)(body)

    server.answer = answer
    heard = request(Attachment("audio", MediaFile("a.wav", wav())), "Well?")
    spoken = replace(request(), speak=True)
    got = replies("openai:m", request(), heard, spoken, voice="alloy")
    assert [(reply.text, SILENCE_ADDED in reply.notes) for reply in got] == [
        ("y", True),
        ("y", False),
        ("y", False),
    ]


def test_a_demand_that_does_not_help_fails_the_item(server):
    server.answer = refusing(400, "input content or output modality contain audio")
    with pytest.raises(ItemError, match="HTTP 400"):
        replies("openai:m", request())
    assert len(server.bodies) == 2


@pytest.mark.parametrize(
    ("model", "speak", "moved"),
    [
        ("Qwen/Qwen2.5-Omni-7B", True, True),
        ("Qwen/Qwen2.5-Omni-7B", False, False),
        ("Qwen3-Omni", True, False),
    ],
)
def test_qwen_speaks_under_its_own_system_prompt(server, model, speak, moved):
    asked = Request((Message("system", ("Be kind.",)), Message("user", ("Hi",))), speak=speak)
    (reply,) = replies(f"openai:{model}", asked, video="vllm", voice="default")
    texts = [message["content"] for message in server.bodies[0]["messages"]]
    assert texts == ([SYSTEM_PROMPT, "Be kind.\n\nHi"] if moved else ["Be kind.", "Hi"])
    assert (SYSTEM_MOVED in reply.notes) == moved


@pytest.mark.slow
def test_the_doctor_names_the_answering_model_and_goes_on_past_a_refused_kind(server):
    deaf = refusing(500, "audio input is not supported")
    server.model = "another"
    server.answer = lambda body: deaf(body) if "input_audio" in str(body) else "red"
    shown = cli("doctor", "--model", "openai:m").output
    assert ("takes no audio" in shown, "(as another)" in shown) == (True, True)


def test_a_wait_of_ours_is_reported_and_the_answering_try_is_not(server):
    times = []

    def answer(body):
        times.append(time.monotonic())
        if len(times) == 1:
            return refusing(429, headers={"retry-after-ms": "50"})(body)
        time.sleep(0.05)
        return completion("y")

    server.answer = answer
    started = time.monotonic()
    (reply,) = replies("openai:m", request())
    assert 0.05 <= reply.waited <= times[1] - started
