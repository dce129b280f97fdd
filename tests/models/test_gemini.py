import asyncio
import json
import re
from base64 import b64decode
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from avdialog.base.errors import InputError, ItemError
from avdialog.media.files import MediaFile
from avdialog.models.base import Attachment, Message, Reply, Request
from avdialog.models.gemini.model import NOT_STATIC
from avdialog.models.http.errors import RateLimitError, classify_finish, http_error
from avdialog.models.registry import open_model, read_settings
from support.levels import jpeg, wav
from support.loopback import background_loop
from support.media import H264, babble, beep, media, needs_ffmpeg, numbered_video
from support.turns import replies, request, stream_kinds

KEY = "AIza-test-0123456789"
MODEL = "gemini:gemini-2.5-flash"
IMAGE = Attachment("image", MediaFile("a.jpg", jpeg()))
LONG = Attachment("audio", MediaFile("long.wav", babble(0, 1).wav()))


def candidate(*parts, finish="STOP"):
    content = {"role": "model", "parts": list(parts)}
    return {"candidates": [{"content": content, "finishReason": finish}]}


def error(code, status, message, *details):
    return {"error": {"code": code, "message": message, "status": status, "details": details}}


def quota(name, limit, delay="26s"):
    rpc = "type.googleapis.com/google.rpc"
    metric = "generativelanguage.googleapis.com/generate_content_free_tier_requests"
    return error(
        429,
        "RESOURCE_EXHAUSTED",
        "You exceeded your current quota, please check your plan and billing details.\n"
        f"* Quota exceeded for metric: {metric}, limit: {limit}\nPlease retry in {delay}.",
        {"@type": f"{rpc}.QuotaFailure", "violations": [{"quotaMetric": metric, "quotaId": name}]},
        {"@type": f"{rpc}.RetryInfo", "retryDelay": delay},
    )


def refusal(body):
    return web.json_response(body, status=body["error"]["code"])


class Gemini:
    """generateContent and the Files API. `script` holds responses that come first, by step."""

    def __init__(self):
        self.script = {"generate": [], "start": [], "upload": [], "status": [], "delete": []}
        self.calls, self.bodies, self.stored = [], [], bytearray()
        self.name = "abc-1"
        self.states = ["PROCESSING", "PROCESSING", "ACTIVE"]

    def steps(self):
        return [call.step for call in self.calls]

    async def handle(self, call):
        data = await call.content.read()
        if call.path == "/v1beta/models":
            return web.json_response({"models": []})
        step = {
            ("POST", "/v1beta/models/gemini-2.5-flash:generateContent"): "generate",
            ("POST", "/upload/v1beta/files"): "upload" if "upload_id" in call.query else "start",
            ("GET", "/v1beta/files/abc"): "status",
            ("DELETE", "/v1beta/files/abc"): "delete",
        }[call.method, re.sub(r"-\d+$", "", call.path)]
        self.calls.append(SimpleNamespace(step=step, url=str(call.url), headers=call.headers))
        if step == "generate":
            self.bodies.append(json.loads(data))
        answer = (
            self.script[step].pop(0) if self.script[step] else self.usual(step, call.headers, data)
        )
        return web.json_response(answer) if isinstance(answer, dict) else answer

    def usual(self, step, headers, data):
        if step == "start":
            self.stored, self.size = (
                bytearray(),
                int(headers["X-Goog-Upload-Header-Content-Length"]),
            )
            address = f"{self.origin}/upload/v1beta/files?upload_id=A_b-1&upload_protocol=resumable"
            return web.Response(headers={"x-goog-upload-url": address})
        if step == "upload":
            assert int(headers["X-Goog-Upload-Offset"]) == len(self.stored)
            self.stored += data
            last = headers["X-Goog-Upload-Command"] == "upload, finalize"
            assert last == (len(self.stored) == self.size)
            return {"file": self.file()} if last else web.Response()
        if step == "status":
            return self.file()
        return candidate({"text": "yes"}) if step == "generate" else {}

    def file(self):
        state = self.states.pop(0) if self.states[1:] else self.states[0]
        name = f"files/{self.name}"
        return {"name": name, "uri": f"{self.origin}/v1beta/{name}", "state": state}


@pytest.fixture(autouse=True)
def _only_the_tests_key(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    for name in ("GOOGLE_API_KEY", "GEMINI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def serve():
    """Starts a `Gemini` on loopback."""
    running = []

    def start():
        service = Gemini()
        running.append(RawTestServer(service.handle))
        wait(running[-1].start_server())
        service.origin = f"http://127.0.0.1:{running[-1].port}"
        return service

    with background_loop() as wait:
        yield start
        for each in running:
            wait(each.close())


@pytest.fixture
def gemini(serve, monkeypatch):
    service = serve()
    monkeypatch.setenv("GEMINI_BASE_URL", f"{service.origin}/v1beta")
    monkeypatch.setattr("avdialog.models.http.throttle.BACKOFF_SECONDS", 0.001)
    monkeypatch.setattr("avdialog.models.gemini.uploads.POLL_SECONDS", 0.001)
    return service


@pytest.fixture
def _small_limits(monkeypatch):
    monkeypatch.setattr("avdialog.models.gemini.model.MAX_INLINE_BYTES", 20_000)
    monkeypatch.setattr("avdialog.models.gemini.uploads.CHUNK_BYTES", 12_000)


def parts(gemini):
    return gemini.bodies[-1]["contents"][-1]["parts"]


def test_a_conversation_and_its_settings_reach_the_request(gemini):
    recording = Attachment("audio", MediaFile("a.wav", wav()))
    messages = (
        Message("system", ("Be brief.",)),
        Message("user", ("Hello",)),
        Message("assistant", ("Hi",)),
        Message("user", (IMAGE, recording, "", "Well?")),
    )
    safety = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]
    extra = {"seed": 1, "safetySettings": safety}
    replies(MODEL, Request(messages), max_tokens=7, temperature=0, extra=extra)
    (body,) = gemini.bodies
    assert body["systemInstruction"] == {"parts": [{"text": "Be brief."}]}
    assert [turn["role"] for turn in body["contents"]] == ["user", "model", "user"]
    assert body["generationConfig"] == {"maxOutputTokens": 7, "temperature": 0, "seed": 1}
    assert body["safetySettings"] == safety
    *inline, text = parts(gemini)
    sent = [(p["inlineData"]["mimeType"], b64decode(p["inlineData"]["data"])) for p in inline]
    assert (sent, text) == ([("image/jpeg", jpeg()), ("audio/wav", wav())], {"text": "Well?"})


@pytest.mark.parametrize("variable", ["GEMINI_API_KEY", "GOOGLE_API_KEY"])
def test_the_key_goes_in_its_header_alone(gemini, monkeypatch, variable):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.setenv(variable, KEY)
    replies("gemini:models/gemini-2.5-flash", request())
    (call,) = gemini.calls
    assert [name for name, value in call.headers.items() if KEY in value] == ["x-goog-api-key"]
    assert (KEY in call.url, list(gemini.bodies[0])) == (False, ["contents"])


def test_a_missing_key_is_named(gemini):
    with pytest.raises(InputError, match="MY_KEY is not set"):
        replies(MODEL, request(), key_env="MY_KEY")


@pytest.mark.slow
@needs_ffmpeg
class TestVideo:
    @pytest.fixture
    def clip(self, tmp_path):
        return media(numbered_video(tmp_path / "v.mp4", f"{beep(2)} {H264}"))

    @pytest.mark.parametrize(("sound", "kinds"), [(True, ["video", "audio"]), (False, ["video"])])
    def test_it_goes_as_a_file(self, gemini, clip, tmp_path, sound, kinds):
        replies(MODEL, request(Attachment("video", clip, sound)), fps=5)
        (part,) = parts(gemini)
        assert (part["inlineData"]["mimeType"], part["videoMetadata"]) == ("video/mp4", {"fps": 5})
        assert stream_kinds(part["inlineData"]["data"], tmp_path) == kinds

    def test_or_as_frames_and_sound(self, gemini, clip):
        replies(MODEL, request(Attachment("video", clip)), video="frames", frames=2)
        sent = [part["inlineData"]["mimeType"] for part in parts(gemini) if "text" not in part]
        assert sent == ["image/jpeg", "image/jpeg", "audio/wav"]

    def test_googles_own_types_accept_the_request(self, gemini, clip, monkeypatch):
        from google.genai import types

        monkeypatch.setattr("avdialog.models.gemini.model.MAX_INLINE_BYTES", 5000)
        messages = (Message("system", ("a",)), Message("user", (Attachment("video", clip), IMAGE)))
        replies(MODEL, Request(messages), max_tokens=7, temperature=0)
        (body,) = gemini.bodies
        types.GenerationConfig.model_validate(body["generationConfig"])
        types.Content.model_validate(body["systemInstruction"])
        video, image = types.Content.model_validate_json(json.dumps(body["contents"][0])).parts
        assert (video.file_data.mime_type, video.video_metadata.fps) == ("video/mp4", 1)
        assert video.media_processing == types.MediaProcessing.STATIC
        assert image.inline_data.data == jpeg()


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        (
            candidate({"text": "hm", "thought": True}, {"text": "y"}, {"text": "es"}),
            Reply("yes", thinking="hm"),
        ),
        (candidate({"text": "ye"}, finish="MAX_TOKENS"), Reply("ye", cut_off=True)),
        ({"candidates": [{"finishReason": "MAX_TOKENS"}]}, Reply("", cut_off=True)),
        ({"candidates": [{"finishReason": "SAFETY"}]}, Reply("", refused=True)),
        (candidate({"text": "ye"}, finish="CONTINUATION"), Reply("ye", cut_off=True)),
        ({"candidates": [{"finishReason": "ESCALATION"}]}, Reply("", refused=True)),
        ({**candidate({"text": "y"}), "modelVersion": "newer"}, Reply("y", answered_by="newer")),
        (candidate({"text": "", "thoughtSignature": "a"}), Reply("")),
        ({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}, Reply("", refused=True)),
    ],
)
def test_responses(gemini, answer, reply):
    gemini.script["generate"] = [answer]
    assert (replies(MODEL, request()), len(gemini.calls)) == ([reply], 1)


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        (candidate(finish="PUP_LIMITED_DISABLED"), InputError, "closed the account"),
        (candidate({"text": "yes", "thought": True}), ItemError, "as thinking"),
        (candidate({"functionCall": {"name": "yes"}}), ItemError, "functionCall"),
        (
            {"candidates": [{**candidate({"text": "no"})["candidates"][0], "error": "dropped"}]},
            ItemError,
            "dropped",
        ),
    ],
)
def test_a_response_without_the_models_answer_is_no_reply(gemini, answer, kind, cause):
    gemini.script["generate"] = [answer]
    with pytest.raises(kind, match=cause):
        replies(MODEL, request(), retries=0)


def test_the_sdks_finish_reasons_keep_their_meaning():
    from google.genai.types import FinishReason

    kinds = {
        r.value: classify_finish(r.value) for r in FinishReason if not r.value.startswith("PUP")
    }
    assert [name for name, kind in kinds.items() if kind == "done"] == ["STOP"]
    assert [name for name, kind in kinds.items() if kind == "refused"] == [
        *("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"),
        *("IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "ESCALATION"),
        "MODEL_ARMOR",
    ]


@needs_ffmpeg
def test_a_server_that_refuses_static_sampling_is_asked_without(gemini, tmp_path):
    video = Attachment("video", media(numbered_video(tmp_path / "v.mp4", H264)))
    unknown = error(400, "INVALID_ARGUMENT", 'Unknown name "mediaProcessing" at contents[0]')
    gemini.script["generate"] = [refusal(unknown)]
    (reply,) = replies(MODEL, request(video))
    sent = [body["contents"][0]["parts"][0].get("mediaProcessing") for body in gemini.bodies]
    assert (sent, reply.text, reply.notes) == (["STATIC", None], "yes", (NOT_STATIC,))


def test_thinking_counts_as_output(gemini):
    counts = {
        "promptTokenCount": 90,
        "candidatesTokenCount": 3,
        "thoughtsTokenCount": 100,
        "cachedContentTokenCount": 20,
        "promptTokensDetails": [
            {"modality": "TEXT", "tokenCount": 50},
            {"modality": "AUDIO", "tokenCount": 40},
        ],
    }
    gemini.script["generate"] = [{**candidate({"text": "y"}), "usageMetadata": counts}]
    assert replies(MODEL, request())[0].usage == {
        "input_tokens": 90,
        "output_tokens": 103,
        "audio_input_tokens": 40,
        "cached_input_tokens": 20,
    }


def test_passing_failures_are_retried(gemini):
    gemini.script["generate"] = [
        refusal(quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", 10, "0.01s")),
        refusal(error(503, "UNAVAILABLE", "The model is overloaded.")),
        error(500, "INTERNAL", "An internal error has occurred."),
        {"usageMetadata": {"promptTokenCount": 9}},
        {"candidates": []},
        {"candidates": [{"finishReason": "STOP"}]},
        candidate({"text": "n"}, finish="OTHER"),
    ]
    assert replies(MODEL, request())[0].text == "yes"


def test_a_limit_for_a_minute_says_quota_and_gives_its_wait():
    body = json.dumps(quota("GenerateRequestsPerMinutePerProjectPerModel", 10), indent=2)
    raised = http_error("gemini", 429, {}, body)
    assert (type(raised), raised.wait) == (RateLimitError, 26)


@pytest.mark.parametrize(
    ("body", "kind", "cause"),
    [
        (quota("GenerateRequestsPerDayPerProjectPerModel-FreeTier", 250), InputError, "is spent"),
        (quota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier", 0), InputError, "is spent"),
        (
            error(400, "INVALID_ARGUMENT", "API key not valid.", {"reason": "API_KEY_INVALID"}),
            InputError,
            "refused the key",
        ),
        (error(403, "PERMISSION_DENIED", f"'api_key:{KEY}' is suspended."), InputError, r"\[key\]"),
        (error(404, "NOT_FOUND", "models/x is not found"), InputError, "does not serve"),
        (error(400, "INVALID_ARGUMENT", "Unable to process input image."), ItemError, "image"),
    ],
)
def test_what_no_retry_can_mend_is_sent_once(gemini, body, kind, cause):
    gemini.script["generate"] = [refusal(body)]
    with pytest.raises(kind, match=cause):
        replies(MODEL, request())
    assert len(gemini.calls) == 1


@pytest.mark.usefixtures("_small_limits")
class TestUploads:
    def test_large_media_is_uploaded_once_and_deleted_afterwards(self, gemini):
        replies(MODEL, *(request(IMAGE, LONG, question) for question in "abc"))
        steps = ["start", *["upload"] * 3, *["status"] * 2, *["generate"] * 3, "delete"]
        assert (gemini.steps(), gemini.stored) == (steps, LONG.file.read())
        image, sound, _ = parts(gemini)
        uri = f"{gemini.origin}/v1beta/files/abc-1"
        assert list(image) == ["inlineData"]
        assert sound == {"fileData": {"mimeType": "audio/wav", "fileUri": uri}}

    @pytest.mark.parametrize(("full", "most"), [(False, 2), (True, 1)])
    def test_uploads_are_deleted_while_the_run_goes_on(self, gemini, full, most):
        clips = [MediaFile("a.wav", babble(seed, 1).wav()) for seed in (0, 0, 1, 2, 3)]
        usual, stored, peaks = gemini.usual, set(), []

        def keeping(step, headers, data):
            if step == "start" and full and stored:
                return refusal(quota("FileStorageBytesPerProject", 1, "0s"))
            if step == "start":
                gemini.name = f"abc-{len(peaks)}"
                stored.add(gemini.name)
                peaks.append(len(stored))
            if step == "delete":
                stored.remove(gemini.calls[-1].url.rpartition("/")[2])
            return usual(step, headers, data)

        async def one_by_one(model):
            model.concurrency = 1
            for clip in clips:
                await model.reply(request(Attachment("audio", clip)))
            await model.close()

        gemini.usual = keeping
        asyncio.run(one_by_one(open_model(read_settings(MODEL))))
        assert (len(peaks), max(peaks), stored) == (4, most, set())

    def test_making_the_body_sends_nothing(self, gemini):
        body = open_model(read_settings(MODEL)).body(request(LONG))
        assert (body.blobs[0].audio_seconds, gemini.calls) == (1, [])

    def test_every_step_is_retried(self, gemini):
        gemini.script["start"] = [refusal(quota("PerMinute", 5, "0s")), web.Response()]
        gemini.script["upload"] = [web.Response(status=503)]
        gemini.script["status"] = [web.Response(status=500), {"name": "../x", "uri": ""}]
        assert replies(MODEL, request(LONG))[0].text == "yes"
        assert gemini.stored == LONG.file.read()

    def test_retries_end(self, gemini):
        gemini.script["start"] = [web.Response(status=503) for _ in range(2)]
        with pytest.raises(ItemError, match=r"HTTP 503.*tries: 2"):
            replies(MODEL, request(LONG), retries=1)

    def test_an_old_upload_is_made_again(self, gemini, monkeypatch):
        monkeypatch.setattr("avdialog.models.gemini.uploads.KEPT_SECONDS", -1)
        replies(MODEL, request(LONG), request(LONG))
        assert gemini.steps().count("start") == 2

    @pytest.mark.parametrize(
        ("state", "cause"), [("FAILED", "could not process"), ("PROCESSING", "had not processed")]
    )
    def test_a_file_that_never_becomes_active_fails_its_items(self, gemini, state, cause):
        gemini.states = [state]
        with pytest.raises(ItemError, match=cause):
            replies(MODEL, request(LONG), request(LONG), timeout=0.5)
        assert (gemini.steps().count("start"), gemini.bodies) == (1, [])

    @pytest.mark.parametrize("in_path", [False, True])
    def test_the_key_follows_no_upload_to_another_host(self, gemini, serve, in_path):
        other = serve()
        origin = gemini.origin + other.origin.removeprefix("http:") if in_path else other.origin
        address = f"{origin}/upload/v1beta/files?upload_id=1"
        gemini.script["start"] = [web.Response(headers={"X-Goog-Upload-URL": address})]
        with pytest.raises(InputError, match="another host"):
            replies(MODEL, request(LONG))
        assert other.calls == []
