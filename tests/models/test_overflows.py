import subprocess
import sys

import pytest
from aiohttp import web

from avdialog.base.errors import ContextLengthError
from avdialog.models.http.errors import http_error
from support.turns import replies, request


@pytest.mark.parametrize(
    ("status", "error"),
    [
        (400, {"code": "context_length_exceeded", "message": "Too much."}),
        (400, "This model's maximum context length is 8192 tokens, json_schema included."),
        (400, "The input token count (9) exceeds the maximum number of tokens allowed (8)."),
        (400, "The decoder prompt (length 9) is longer than the maximum model length of 8."),
        (400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 8]"),
        (400, "<400> InternalError.Algo.InvalidParameter: The audio is too long"),
        (413, "Request Entity Too Large"),
        (500, "the request exceeds the available context size"),
        (200, {"code": "context_length_exceeded", "message": "Too much."}),
    ],
)
def test_a_request_that_is_too_long_is_sent_once(server, status, error):
    server.answer = lambda body: web.json_response({"error": error}, status=status)
    with pytest.raises(ContextLengthError):
        replies("openai:m", request())
    assert len(server.bodies) == 1


@pytest.mark.parametrize(
    ("status", "text"),
    [
        (400, "Range of max_tokens should be [1, 8192]"),
        (429, "Request too large for m on tokens per min"),
        (429, "The input token count exceeds your limit for a minute"),
    ],
)
def test_other_limits_are_not_overflows(status, text):
    assert not isinstance(http_error("server", status, {}, text), ContextLengthError)


def test_the_notes_of_truncation_load_no_adapter():
    program = "import sys, avdialog.models.base; exit(bool({'torch', 'aiohttp'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
