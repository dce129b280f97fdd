"""A Hub on loopback, for the real `huggingface_hub` client."""

import hashlib
import re
import sys
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace


@contextmanager
def fake_hub(monkeypatch, cache):
    """Point the Hub client at an empty cache and a loopback server.

    The server has `url`, `files` (path to bytes) to serve, a `refusal` (status, headers) for every
    other path, and the paths `asked` for. `handle`, if set, may answer first. It gives ranges of
    files unless `ranges` is false, and counts the bytes `sent`.
    """
    from huggingface_hub import constants, hf_api

    hub = SimpleNamespace(files={}, refusal=(403, {}), asked=[], handle=None, ranges=True, sent=0)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = self.path.partition("?")[0]
            hub.asked.append(path)
            sent = self.rfile.read(int(self.headers.get("Content-Length") or 0))
            if hub.handle and (handled := hub.handle(self.command, self.path, self.headers, sent)):
                return self.respond(*handled)
            body = hub.files.get(path, b"")
            found = {"X-Repo-Commit": "c" * 40, "ETag": hashlib.sha256(body).hexdigest()}
            status, headers = (200, found) if path in hub.files else hub.refusal
            return self.respond(status, headers, body)

        def respond(self, status, headers, body):
            wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            if wanted and hub.ranges and status == 200:
                headers = {**headers, "Content-Range": f"bytes {wanted[1]}-{wanted[2]}/{len(body)}"}
                status, body = 206, body[int(wanted[1]) : int(wanted[2]) + 1]
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            if self.command != "HEAD":
                hub.sent += len(body)
                with suppress(ConnectionError):  # a client that wanted a range may hang up
                    self.wfile.write(body)

        do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        hub.url = f"http://127.0.0.1:{server.server_port}"
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        # These clients keep the endpoint that they were made with.
        loaded = sys.modules.get("transformers.utils.hub")
        for client in (hf_api.api, *([loaded.hf_api()] if loaded else [])):
            monkeypatch.setattr(client, "endpoint", hub.url)
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        # The developer's own token must not reach even this server.
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(cache / "no-token"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        # For a process of its own. `evaluate` would otherwise report each load to another host.
        hub.environment = {
            "HF_ENDPOINT": hub.url,
            "HF_HOME": str(cache / "home"),
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_OFFLINE": "0",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
            "GRADIO_ANALYTICS_ENABLED": "False",
        }
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            server.shutdown()
