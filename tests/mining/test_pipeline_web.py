"""URLs through the real yt-dlp against a loopback server, and searches through a stand-in."""

import json
import os
import shutil
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import avdialog
from avdialog.mining.folder import MiningFolder
from support.media import needs_ffmpeg
from support.mined import SHORT, Llm, counts, drops, stand_in, talk

pytestmark = [pytest.mark.slow, needs_ffmpeg]

STAND_IN = """#!{python}
import json, shutil, sys
from pathlib import Path
desk, target = Path({desk!r}), sys.argv[-1]
with (desk / "calls").open("a") as calls:
    print(json.dumps(sys.argv[-2:]), file=calls)
if "pots" in target and not (desk / "mended").exists():
    sys.exit("WARNING: No supported JavaScript runtime could be found.\\nERROR: no format")
if target.startswith("ytsearch"):
    urls = ["http://127.0.0.1/watch?v=1", "file:///nothing.mp4", "--version"]
    print(json.dumps(dict(entries=[dict(url=url) for url in urls])))
else:
    shutil.copy(desk / "a.mp4", "video.mp4")
    print(json.dumps(dict(title="Cups", uploader="Ann", license="CC BY 4.0")))
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site").mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_yt_dlp_fetches_into_the_folder_whatever_its_configuration_says(
    tmp_path, site, server, monkeypatch
):
    pytest.importorskip("yt_dlp")
    stand_in(monkeypatch.setattr)
    server.answer = Llm()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "yt-dlp.conf").write_text(f"--paths {tmp_path / 'elsewhere'}")
    talk(tmp_path / "site" / "cups.mp4", 1)
    (tmp_path / "list.csv").write_text(f"url\n{site}/cups.mp4\n{site}/absent.mp4\n")
    out = tmp_path / "100%(id)s $HOME"
    funnel = avdialog.mine(tmp_path / "list.csv", out, model="openai:m", settings=SHORT)
    assert (funnel["complete"], drops(out)) == (False, {f"{site}/absent.mp4": "error"})
    assert "404" in funnel["errors"][0]["detail"]
    (row,) = (candidate.row for candidate in MiningFolder.open(out).candidates())
    assert (row["source"], row["licence"]) == (f"{site}/cups.mp4", "unknown")
    assert (row["provenance"]["title"], (tmp_path / "elsewhere").exists()) == ("cups", False)


def test_a_topic_tree_is_searched_once_and_keeps_what_the_site_says(tmp_path, server, monkeypatch):
    stand_in(monkeypatch.setattr)
    server.answer = Llm()
    talk(tmp_path / "a.mp4", 1)
    (tmp_path / "yt-dlp").write_text(STAND_IN.format(python=sys.executable, desk=str(tmp_path)))
    (tmp_path / "yt-dlp").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    (tmp_path / "tree.toml").write_text('results = 3\n[topics]\nhome = ["-x $(cups)", "pots"]')

    def mine():
        (tmp_path / "calls").write_text("")
        tree, out = tmp_path / "tree.toml", tmp_path / "out"
        funnel = avdialog.mine(tree, out, model="openai:m", settings=SHORT)
        calls = [json.loads(line) for line in (tmp_path / "calls").read_text().splitlines()]
        assert all(before == "--" for before, _ in calls)
        return funnel["complete"], counts(funnel)["source searches"][:2], [c[1] for c in calls]

    url = "http://127.0.0.1/watch?v=1"
    assert mine() == (False, (2, 1), ["ytsearch3:-x $(cups)", "ytsearch3:pots", url])
    assert "'yt-dlp[default,deno]'" in (tmp_path / "out" / "mining" / "drops.csv").read_text()
    (tmp_path / "mended").touch()
    assert mine() == (True, (2, 2), ["ytsearch3:pots"])
    shutil.rmtree(tmp_path / "out" / "mining" / "downloads")
    server.bodies.clear()
    assert (mine(), server.bodies) == ((True, (2, 2), [url]), [])
    (row,) = (candidate.row for candidate in MiningFolder.open(tmp_path / "out").candidates())
    assert (row["source"], row["licence"], row["topic"]) == (url, "CC BY 4.0", "home/-x $(cups)")
    assert row["provenance"]["uploader"] == "Ann"
