import json
import os
from base64 import b64encode
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import avdialog


class Acme(avdialog.TurnModel):
    """A model behind Acme's HTTP service, which takes sound and text."""

    takes = ("audio",)
    concurrency = 8
    retry_on = (OSError,)  # lost connections, timeouts and HTTP errors

    def __init__(self, name, style="brief"):
        self.fields, self.revision = {"engine": name, "style": style}, name
        self.url, self.headers = os.environ["ACME_URL"], {"X-Key": os.environ["ACME_KEY"]}

    def __call__(self, messages):
        turns = [{"who": m["role"], "parts": list(map(encode, m["content"]))} for m in messages]
        body = json.dumps({**self.fields, "turns": turns}).encode()
        try:
            with urlopen(Request(self.url, body, self.headers), timeout=120) as response:
                answer = json.load(response)
        except HTTPError as error:
            if error.code == 429 or error.code >= 500:
                raise
            raise ValueError(error.read().decode()) from error  # not worth a retry
        usage = {"input_tokens": answer["read"], "output_tokens": answer["written"]}
        return {"text": answer["said"], "usage": usage}


def encode(part):
    if part["type"] == "text":
        return {"words": part["text"]}
    samples = part["audio"].mean(axis=0).astype("<f4")
    return {"sound": b64encode(samples.tobytes()).decode(), "hertz": part["sampling_rate"]}
