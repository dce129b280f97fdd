import asyncio
import json
from dataclasses import replace

import pytest
from aiohttp import web

from avdialog.base.errors import ItemError
from avdialog.models.registry import model_settings, open_model
from support.turns import replies, request

SCHEMA = {
    "type": "object",
    "properties": {"score": {"type": "integer", "enum": [1, 2, 3]}},
    "required": ["score"],
    "additionalProperties": False,
}
ASKED = replace(request(), schema=SCHEMA)


def sent(spec, asked=ASKED, **settings):
    return json.loads(
        open_model(model_settings({"model": spec, **settings}, "test")).body(asked).data
    )


def test_openai_gets_a_strict_schema():
    assert sent("openai:m")["response_format"] == {
        "type": "json_schema",
        "json_schema": {"name": "reply", "strict": True, "schema": SCHEMA},
    }


@pytest.mark.slow
def test_gemini_s_own_types_take_the_schema():
    from google.genai import types

    config = types.GenerationConfig(**sent("gemini:m", max_tokens=9)["generationConfig"])
    assert (config.response_mime_type, config.max_output_tokens) == ("application/json", 9)
    assert config.response_json_schema == SCHEMA


@pytest.mark.parametrize(
    ("spec", "settings"),
    [
        ("openai:m", {"structured": False}),
        ("gemini:m", {"structured": False}),
        ("openai:m", {"extra": {"response_format": {"type": "json_object"}}}),
        ("gemini:m", {"extra": {"response_mime_type": "text/plain"}}),
    ],
)
def test_the_model_file_can_keep_the_schema_off_the_wire(spec, settings):
    assert sent(spec, **settings) == sent(spec, request(), **settings)


@pytest.mark.parametrize(
    ("spec", "status", "message"),
    [
        ("openai:m", 400, "This response_format type is unavailable now"),
        ("openai:m", 422, "unknown variant `json_schema`, expected `text`"),
        ("gemini:m", 400, "JSON mode is not enabled for this model"),
    ],
)
def test_a_refused_schema_is_left_out_from_then_on(server, capsys, spec, status, message):
    written = {"candidates": [{"finishReason": "STOP", "content": {"parts": [{"text": "{}"}]}}]}

    def answer(body):
        if "score" in str(body):
            return web.json_response({"error": {"message": message}}, status=status)
        return written if spec == "gemini:m" else "{}"

    async def run():
        model = open_model(model_settings({"model": spec, "base_url": server.url}, "test"))
        said = [*await asyncio.gather(*map(model.reply, [ASKED] * 2)), await model.reply(ASKED)]
        await model.close()
        return [reply.text for reply in said]

    server.answer = answer
    assert asyncio.run(run()) == ["{}"] * 3
    assert (len(server.bodies), str(server.bodies).count("enum")) == (5, 2)
    assert capsys.readouterr().err.count("refuses a JSON schema") == 1


@pytest.mark.parametrize(
    ("text", "tries"), [("too long", 1), ("bad audio in {response_format}", 2)]
)
def test_another_bad_request_is_not_blamed_on_the_schema(server, capsys, text, tries):
    server.answer = lambda body: web.Response(status=400, text=text)
    with pytest.raises(ItemError, match=text):
        replies("openai:m", ASKED)
    assert (len(server.bodies), capsys.readouterr().err) == (tries, "")
