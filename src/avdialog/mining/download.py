"""Searching and downloading through yt-dlp. Nothing from a user or a site reaches a shell."""

import asyncio
import json
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from avdialog.base.errors import InputError, ItemError, UnavailableError
from avdialog.base.imports import pip_command
from avdialog.media.files import MAX_LONG_FILE_BYTES
from avdialog.mining.records import make_encodable

SITES = {"youtube": "ytsearch", "bilibili": "bilisearch"}
# YouTube needs a JavaScript runtime, and the scripts that the extra `default` brings.
_PACKAGE = "yt-dlp[default,deno]"
_SECRET = re.compile(r"(.*[_-])?(api_?key|key|token|secret|password|auth|sig|signature)", re.I)
_NO_JAVASCRIPT = re.compile(rb"JavaScript runtime|(challenge|Signature) solving failed")
# Configuration files could move the output, or run commands on it.
_ALWAYS = (
    *("--ignore-config", "--no-cache-dir", "--no-progress", "--color", "never"),
    *("--socket-timeout", "30", "--flat-playlist", "--dump-single-json"),
)
_FETCH = (
    *("--no-simulate", "--no-playlist", "--playlist-items", "1:2", "--match-filters", "!is_live"),
    *("--max-filesize", str(MAX_LONG_FILE_BYTES), "--format-sort", "res:720"),
    *("--output", "video.%(ext)s"),
)


def url_problem(url: str) -> str | None:
    """Return why a URL must not be downloaded, or None.

    >>> url_problem("https://example.org/watch?v=1"), url_problem("--exec=ls")
    (None, 'is not an http or https address')
    """
    try:
        parts = urlsplit(url)
        web = parts.scheme in ("http", "https") and parts.hostname
    except ValueError:
        web = False
    if not web or not url.lower().startswith("http") or not url.isprintable():
        return "is not an http or https address"
    if "@" in parts.netloc or any(_SECRET.fullmatch(name) for name, _ in parse_qsl(parts.query)):
        return "holds a password or key, which would be published as the item's source"
    return None


class VideoDownloader:
    """A client that searches for and downloads videos by running yt-dlp."""

    def __init__(self, cookies: str | None) -> None:
        program = shutil.which("yt-dlp")
        if not program and not find_spec("yt_dlp"):
            raise UnavailableError(
                "URLs and searches need yt-dlp, which is not installed.",
                f"run `{pip_command(_PACKAGE)}`, or download the videos and give their paths.",
            )
        self._command = (
            [str(Path(program).absolute())] if program else [sys.executable, "-m", "yt_dlp"]
        )
        if cookies:
            if not (path := Path(cookies).expanduser().absolute()).is_file():
                raise InputError(f"{path}: no such file.", 'correct the setting "cookies".')
            self._command += ["--cookies", str(path)]

    async def search(self, site: str, query: str, count: int) -> list[str]:
        info = await self._run(f"{SITES[site]}{count}:{query}", (), None)
        entries = (entry for entry in info.get("entries") or () if isinstance(entry, dict))
        urls = (str(entry.get("webpage_url") or entry.get("url")) for entry in entries)
        return [url for url in urls if not url_problem(url)][:count]

    async def fetch(self, url: str, folder: Path) -> tuple[Path, dict[str, str]]:
        """Download a video, resuming a partial download. Return its path and metadata."""
        folder.mkdir(parents=True, exist_ok=True)
        info = await self._run(url, _FETCH, folder)
        if "entries" in info:
            if len(info["entries"] or ()) != 1:
                shutil.rmtree(folder, ignore_errors=True)
                raise ItemError("it is a list of videos. Give each video's own address.")
            info = info["entries"][0] or {}
        files = [path for path in folder.glob("video.*") if len(path.suffixes) == 1]
        if len(files) != 1:
            raise ItemError(
                "yt-dlp saved no video. It may be live, a list, or past the limit of 64 GiB."
            )
        names = {"title": "title", "uploader": "uploader", "licence": "license"}
        metadata = {ours: info.get(theirs) for ours, theirs in names.items()}
        return files[0], {
            k: make_encodable(v[:500]) for k, v in metadata.items() if isinstance(v, str)
        }

    async def _run(
        self, target: str, options: tuple[str, ...], folder: Path | None
    ) -> Mapping[str, Any]:
        # The folder is its working directory, since yt-dlp expands `%` and `$` in paths.
        process = await asyncio.create_subprocess_exec(
            *(*self._command, *_ALWAYS, *options, "--", target),
            cwd=folder,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            out, errors = await process.communicate()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
        with suppress(ValueError):
            if process.returncode == 0 and isinstance(info := json.loads(out), dict):
                return info
        last = errors.decode(errors="replace").strip().rpartition("\n")[2]
        problem = f"yt-dlp failed: {last[:500] or 'it described no video'}"
        # It names the cause in a warning, and then fails with "format is not available".
        if _NO_JAVASCRIPT.search(errors):
            problem += f" It lacks a JavaScript runtime: run `{pip_command('-U', _PACKAGE)}`."
        raise ItemError(problem)
