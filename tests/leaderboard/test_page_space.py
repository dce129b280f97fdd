"""The Space's settings, and its sign-in against an OpenID provider on loopback."""

import json
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.metadata import requires
from urllib.parse import parse_qsl, urlsplit

import pytest
from gradio_client.exceptions import AppError
from huggingface_hub import SpaceCard
from packaging.requirements import Requirement

from avdialog.base.errors import InputError
from avdialog.leaderboard.board import open_board
from avdialog.leaderboard.page.space import access, read_space_settings
from avdialog.leaderboard.submission_file import MAX_FILE_BYTES
from support.board_page import (
    FORM,
    connected,
    eventually,
    expect,
    fetch,
    form,
    post_file,
    send,
    serving,
    shown,
    waiting_uploads,
)
from support.boards import edited, references, submission
from support.browser import open_page
from support.cases import ROOT
from support.hub_repo import VISITOR, Site

SPACE = {"SYSTEM": "spaces", "SPACE_ID": "owner/board"}
OAUTH = {
    "OAUTH_CLIENT_ID": "client",
    "OAUTH_CLIENT_SECRET": "secret",
    "OAUTH_SCOPES": "openid profile",
    "OPENID_PROVIDER_URL": "http://127.0.0.1:1",
}


@pytest.fixture
def environment(monkeypatch):
    for name in (*SPACE, *OAUTH, "AVDIALOG_RESULTS", "AVDIALOG_DATA", "GRADIO_SERVER_NAME"):
        monkeypatch.delenv(name, raising=False)

    def setting(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    return setting


def test_variables_override_the_file_and_folders_lie_beside_it(tmp_path, environment):
    with pytest.raises(InputError, match="AVDIALOG_RESULTS"):
        read_space_settings(tmp_path)
    (tmp_path / "suite").mkdir()
    settings = {"results": "owner/results", "data": ["owner/open"], "samples": ["suite"]}
    (tmp_path / "board.json").write_text(json.dumps(settings))
    assert read_space_settings(tmp_path).model_dump() == settings | {
        "samples": [str(tmp_path / "suite")]
    }
    environment({"AVDIALOG_RESULTS": "owner/other", "AVDIALOG_DATA": "owner/a, owner/b\n"})
    found = read_space_settings(tmp_path)
    assert (found.results, found.data) == ("owner/other", ["owner/a", "owner/b"])


def test_the_header_asks_for_sign_in_and_a_gradio_that_the_package_takes():
    header = SpaceCard((ROOT / "spaces/leaderboard/README.md").read_text()).data.to_dict()
    [gradio] = [each for each in map(Requirement, requires("avdialog")) if each.name == "gradio"][
        :1
    ]
    assert (header["sdk"], header["hf_oauth"], header["python_version"]) == ("gradio", True, "3.11")
    assert header["sdk_version"] in gradio.specifier
    assert len(header["short_description"]) <= 60


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "local"),
        (OAUTH, "local"),
        (SPACE | OAUTH, "sign-in"),
        (SPACE, "closed"),
        # With no secret, anyone could sign a session.
        (SPACE | OAUTH | {"OAUTH_CLIENT_SECRET": ""}, "closed"),
        # Here Gradio would sign every visitor in as the owner of HF_TOKEN.
        ({"SPACE_ID": "owner/board"} | OAUTH, "closed"),
    ],
)
def test_only_a_real_sign_in_opens_a_space_to_uploads(environment, variables, expected):
    environment(variables)
    assert access() == expected


@contextmanager
def provider():
    """It vouches for `USER` when it is given the code `USER.NONCE`."""
    from joserfc import jwk, jwt

    key = jwk.ECKey.generate_key(auto_kid=True)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            ends = {"authorization_endpoint": url, "token_endpoint": url, "jwks_uri": url}
            signing = {
                "id_token_signing_alg_values_supported": ["ES256"],
                "keys": [key.as_dict(private=False)],
            }
            self.send({"issuer": url, **ends, **signing})

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            user, nonce = form["code"].split(".")
            now = int(time.time())
            claims = {"iss": url, "aud": "client", "sub": "1", "iat": now, "exp": now + 3600}
            claims |= {"nonce": nonce, "preferred_username": user}
            token = jwt.encode({"alg": "ES256", "kid": key.kid}, claims, key)
            life = -60 if user == "expired" else 3600
            self.send({"access_token": "a", "id_token": token, "expires_at": now + life})

        def send(self, record):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(record).encode())

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield url
        server.shutdown()


def sign_in(url, user):
    """The session's cookie."""
    sent = fetch(f"{url}login/huggingface")[2]
    query = dict(parse_qsl(urlsplit(sent["Location"]).query))
    back = f"{url}login/callback?state={query['state']}&code={user}.{query['nonce']}"
    return fetch(back, Cookie=sent["Set-Cookie"].split(";")[0])[2]["Set-Cookie"].split(";")[0]


@pytest.mark.slow
# Gradio's hot reloading misses a package that the Hub installs in every Space.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_an_entry_is_under_the_name_that_the_hub_vouches_for(
    tmp_path, environment, monkeypatch, hub
):
    import gradio.oauth

    data = references(tmp_path / "data")
    board = open_board(tmp_path / "results", [data])
    file = submission(data, tmp_path, "model", 10)
    Site(hub)
    monkeypatch.setattr("avdialog.leaderboard.board.ENTRIES_A_DAY", 1)
    with provider() as issuer:
        variables = OAUTH | {"OPENID_PROVIDER_URL": issuer}
        environment(SPACE | variables)
        for name, value in variables.items():  # Gradio read them when it was imported
            monkeypatch.setattr(gradio.oauth, name, value)
        with serving(board, access=access()) as url:
            assert "10 entries a day" in fetch(f"{url}config")[1]
            for cookie in ("", "session=alice", sign_in(url, "expired")):
                status, why = post_file(url, b"{}", Cookie=cookie)
                assert (status, "not signed in" in why) == (401, True)
            assert post_file(url, b"{}", X_Hub_Token="hf_unknown")[0] == 401

            cookie = sign_in(url, "carol")
            headers = {"Cookie": cookie, "Content-Length": MAX_FILE_BYTES, "Content-Type": FORM}
            with closing(HTTPConnection(urlsplit(url).netloc)) as stalled:
                stalled.request("POST", "/gradio_api/upload", form(b"PK", b""), headers)
                eventually(waiting_uploads)
                assert "under way" in post_file(url, b" " * 10**5, Cookie=cookie)[1]

            with open_page(f"{url}?tab=submit") as page:
                expect(shown(page, "You are not signed in")).to_be_visible()
                name, _, value = sign_in(url, "bob").partition("=")
                page.context.add_cookies([{"name": name, "value": value, "url": url}])
                page.reload()
                expect(shown(page, "listed as by bob")).to_be_visible()
                page.set_input_files("input[type=file]", file)
                expect(shown(page, "is on the board")).to_be_visible()

            signed = {
                "alice": {"Cookie": sign_in(url, "alice")},
                "visitor": {"X-Hub-Token": VISITOR},
            }
            for user, headers in signed.items():
                with connected(url, headers=headers) as client:
                    assert send(client, file)["row"]["user"] == user
                    with pytest.raises(AppError, match="entries in a day"):
                        send(client, edited(file, lambda record: record.update(name="again")))
    stored = (tmp_path / "results" / "users").glob("*/*.json")
    assert sorted(path.parent.name for path in stored) == ["alice", "bob", "visitor"]

    environment({"SYSTEM": ""})
    with serving(board, access=access()) as url, connected(url) as client:
        assert "takes no uploads" in post_file(url, b"{}", X_Hub_Token=VISITOR)[1]
        assert "Set-Cookie" not in fetch(f"{url}login/callback")[2]
        assert len(client.predict("avi", api_name="/table")["rows"]) == 3
