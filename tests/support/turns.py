"""Asking a turn model directly, without a run."""

import asyncio
import json
import subprocess
from base64 import b64decode

from avdialog.models.base import Message, Request
from avdialog.models.registry import model_settings, open_model


def request(*parts):
    return Request((Message("user", parts or ("Well?",)),))


def replies(spec, *requests, **settings):
    """The replies of one model to requests that are made at once. The first error is raised."""

    async def ask():
        model = open_model(model_settings({"model": spec, **settings}, "test"))
        try:
            await model.check()
            return await asyncio.gather(*map(model.reply, requests), return_exceptions=True)
        finally:
            await model.close()

    results = asyncio.run(ask())
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return results


def stream_kinds(encoded, folder):
    """The streams that ffprobe finds in a file, given as base64 or a data URI."""
    path = folder / "received"
    path.write_bytes(b64decode(encoded.rpartition(",")[2], validate=True))
    command = ["ffprobe", "-v", "error", "-show_streams", "-of", "json", path]
    return [each["codec_type"] for each in json.loads(subprocess.check_output(command))["streams"]]
