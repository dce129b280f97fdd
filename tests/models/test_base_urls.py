"""`check` finds a wrong base URL, and no model sees a request."""

import asyncio
from contextlib import contextmanager

import pytest
from aiohttp import web

from avdialog.base.errors import InputError
from avdialog.models.registry import (
    model_settings,
    open_model,
    open_recogniser,
    recogniser_settings,
    voice_from,
)
from support.loopback import served

PAGE = "<!DOCTYPE html><title>Welcome</title>"
ROUTES = {
    f"/v1/{path}"
    for path in (
        "chat/completions",
        "audio/speech",
        "audio/transcriptions",
        "models/m:generateContent",
    )
}


@contextmanager
def site(get, post=404, *, api=True, models=False):
    """`get` and `post` are the statuses of unknown requests. All but 404 come with a page."""
    posted = []

    async def handle(request):
        if models and request.path == "/v1/models":
            return web.json_response({"data": []})
        if request.method == "POST":
            posted.append(await request.json())
            if api and request.path in ROUTES:
                return web.json_response({"error": "the input is missing"}, status=400)
        status = post if request.method == "POST" else get
        return web.Response(status=status, text="Not found" if status == 404 else PAGE)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    with served(app) as port:
        yield f"http://127.0.0.1:{port}", posted
    assert all(set(body) == {"model"} for body in posted)


def check(kind, url):
    values = {"model": "gemini:m" if "gemini" in kind else "openai:m", "base_url": url}
    if "voice" in kind:
        voice_from(values, "test")
    elif kind == "recogniser":
        asyncio.run(open_recogniser(recogniser_settings(values, "test")).check())
    else:
        asyncio.run(open_model(model_settings(values, "test")).check())


KINDS = ["openai", "gemini", "voice", "gemini voice", "recogniser"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("path", ["", "/v1/v1", "/v1/chat/completions"])
def test_a_wrong_path_is_found(kind, path):
    with site(404, models=True) as (origin, _), pytest.raises(InputError, match="base URL"):
        check(kind, origin + path)


@pytest.mark.parametrize("path", ["", "/v1/v1", "/v1/chat/completions"])
def test_the_right_url_is_suggested(path):
    with site(404) as (origin, _), pytest.raises(InputError, match=rf"may be {origin}/v1\.$"):
        check("openai", origin + path)


@pytest.mark.parametrize(("get", "post"), [(200, 200), (200, 405), (404, 501), (302, 302)])
def test_a_web_page_is_found(get, post):
    with site(get, post, api=False) as (origin, _), pytest.raises(InputError, match="a web page"):
        check("openai", f"{origin}/v1")


def test_https_to_a_plain_server_is_found():
    with site(404) as (origin, _), pytest.raises(InputError, match="http or https"):
        check("openai", f"{origin.replace('http', 'https')}/v1")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("get", [200, 401, 404, 405, 501])
def test_a_server_without_a_list_of_models_passes(kind, get):
    with site(get) as (origin, posted):
        check(kind, f"{origin}/v1")
    assert len(posted) == (get in (200, 404))
