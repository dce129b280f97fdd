"""The base class of turn models behind HTTP, and the endpoint of voices and recognisers there."""

import asyncio
import os
import re
import time
from abc import abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, ClassVar
from weakref import WeakValueDictionary

from avdialog.base.concurrency import available_cores
from avdialog.base.errors import ItemError
from avdialog.base.progress import print_status
from avdialog.media.excerpt import recording_name
from avdialog.models.base import MEDIA_IGNORED, Attachment, MediaKind, ModelAdapter, Reply, Request
from avdialog.models.forecast import TokenForecast
from avdialog.models.http.body import MediaBlob, RequestBody
from avdialog.models.http.endpoint import Endpoint, split_urls
from avdialog.models.http.errors import (
    BadRequestError,
    FilteredError,
    RetryableError,
    SchemaRefusedError,
    parse_model_name,
    retry_on_parse_error,
)
from avdialog.models.http.media_encoder import MediaEncoder
from avdialog.models.http.server import ApiRoute, read_key
from avdialog.models.http.throttle import measure_waits
from avdialog.models.settings import AudioServerSettings, RemoteSettings
from avdialog.runs.requests import Payment, check_stop

#: Usage keys that response parsers add for this module. They are not stored.
PICTURE_TOKENS, EXTRA_INPUT_TOKENS = "picture_input_tokens", "input_tokens_apart"

#: Ultravox and Gemma 3n spend 6.25 tokens on a second of sound. Some models hear only 30 s.
_TOKENS_PER_SECOND, _LONGEST_SECONDS = 6, 30
#: No fixed price of an image is under 64 tokens, and Qwen3-VL spends one on 2,048 pixels of video.
_TOKENS_PER_PICTURE, _PIXELS_PER_TOKEN, _BYTES_PER_TOKEN = 40, 2500, 130
#: Fewer tokens than this cannot be told from those of a chat template.
_MIN_DETECTABLE = 8
#: Gateways that count nothing send 0, 1 or 2.
_PLACEHOLDER = 2
#: A word of any script, or a run of ASCII signs that does not lead into a word.
_LETTER = r"[^\s!-&(-/:-@\[-`{-~]"
_TOKEN = re.compile(rf"[!-/:-@\[-`{{-~]?{_LETTER}+|[!-/:-@\[-`{{-~]+")

_NO_SCHEMA = "the server refuses a JSON schema, so from now on only the prompt asks for JSON"
FILTERED = "the service's content filter stopped a request, which counts as a refusal"
ONLY_THINKING = "the model ended after its thinking, with no answer"
_MAX_AHEAD = 64
#: No more bodies are prepared while those waiting and in flight hold this much.
MAX_HELD_BYTES = 512 * 1024**2


class IgnoredMediaDetector:
    """Detects ignored media from the token counts of one server.

    The result enters a run's signature, so every bound is below what a correct server counts.
    """

    def __init__(self) -> None:
        #: Whether the server has ever counted a request's media in full.
        self._has_counted = False

    def ignored(self, body: RequestBody, usage: Mapping[str, float]) -> tuple[MediaKind, ...]:
        """Return the kinds of media in `body` that the token counts in `usage` are too low for."""
        total = usage.get("input_tokens", 0)
        if total <= _PLACEHOLDER or not body.media:
            return ()
        # Servers differ on whether the total includes these, so they are taken to be outside it.
        total += usage.get("cached_input_tokens", 0) + usage.get(EXTRA_INPUT_TOKENS, 0)
        audio_tokens = usage.get("audio_input_tokens", 0)
        picture_tokens = usage.get(PICTURE_TOKENS, 0)
        minimum: Counter[MediaKind] = Counter()
        for blob in body.media:
            minimum["video" if blob.is_video else "image"] += (
                0 if picture_tokens else _min_picture_tokens(blob)
            )
            # Gemini may count a file's sound as part of its video.
            counted = audio_tokens or (picture_tokens and blob.video_seconds)
            minimum["audio"] += 0 if counted else _min_audio_tokens(blob)
        if total - audio_tokens - picture_tokens >= body.words + minimum.total():
            self._has_counted = True
            return ()
        text = sum(len(_TOKEN.findall(each)) for each in body.texts)
        if total < text and self._has_counted:
            return ()  # the server omits cached tokens, as Ollama has done
        spare = total - text
        if spare >= audio_tokens + picture_tokens:
            spare -= audio_tokens + picture_tokens
        kinds: tuple[MediaKind, ...] = ("image", "audio", "video")
        return tuple(
            kind for kind in kinds if minimum[kind] >= _MIN_DETECTABLE and minimum[kind] > spare
        )


def _min_audio_tokens(blob: MediaBlob) -> int:
    return int(_TOKENS_PER_SECOND * min(blob.audio_seconds, _LONGEST_SECONDS))


def _min_picture_tokens(blob: MediaBlob) -> int:
    """Return a lower bound. Frames in one part count as one image, as some models merge them."""
    if not (blob.images or blob.video_seconds):
        return 0
    by_size = min(blob.pixels / _PIXELS_PER_TOKEN, len(blob.base64) / _BYTES_PER_TOKEN)
    return int(min(_TOKENS_PER_PICTURE, by_size))


@dataclass(frozen=True)
class RequestFix:
    """A change to a request that resolves one known HTTP 400 error."""

    #: Matches the server's error message.
    pattern: re.Pattern[str]
    #: Returns the fixed request, or None if it needs no change.
    apply: Callable[[RequestBody], RequestBody | None]


class RequestFixer:
    """Applies the fixes that one server needs. Learning each costs one unbilled request."""

    def __init__(self, possible: Sequence[RequestFix]) -> None:
        self._possible = possible
        self._known: list[RequestFix] = []

    async def send(
        self, body: RequestBody, post: Callable[[RequestBody], Awaitable[Reply]]
    ) -> Reply:
        """Post `body` with the known fixes. If another fix matches the error, retry with it."""
        for fix in self._known:
            body = fix.apply(body) or body
        return await self._send(body, post)

    async def _send(
        self, body: RequestBody, post: Callable[[RequestBody], Awaitable[Reply]]
    ) -> Reply:
        try:
            return await post(body)
        except BadRequestError as error:
            for fix in self._possible:
                if fix.pattern.search(error.text) and (changed := fix.apply(body)):
                    break
            else:
                raise
        reply = await self._send(changed, post)
        # Only success confirms the cause, since some errors quote the whole request.
        if fix not in self._known:
            self._known.append(fix)
        return reply


class RemoteModel(ModelAdapter):
    """Base class of turn models served over HTTP. `__init__` needs no key or network.

    A subclass sets the class variables and implements `body`, `send` and `parse_usage`.
    """

    #: The vendor's base URL, the environment variables for another URL and for the API key, and the
    #: header that carries the key.
    HOME: ClassVar[str]
    URL_VARIABLE: ClassVar[str]
    KEY_VARIABLE: ClassVar[str]
    KEY_HEADER: ClassVar[str] = "Authorization"
    ENDPOINT: ClassVar[type[Endpoint]] = Endpoint

    concurrency = 8
    #: The route that `check` probes. Without one, any server that accepts connections passes.
    route: ApiRoute | None = None

    def __init__(self, settings: RemoteSettings) -> None:
        super().__init__(settings.capabilities)
        self._settings = settings
        urls = split_urls(settings.base_url or os.environ.get(self.URL_VARIABLE) or self.HOME)
        self.at_home = any(url.rstrip("/") == self.HOME for url in urls)
        self._variable = settings.key_env or self.KEY_VARIABLE
        self.http = self.ENDPOINT(
            urls,
            read_key(self._variable, settings.model, required=False),
            timeout=settings.timeout,
            retries=settings.retries,
            outage_wait=settings.outage_wait,
            key_header=self.KEY_HEADER,
            requests_per_minute=settings.requests_per_minute,
            tokens_per_minute=settings.tokens_per_minute,
        )
        self.endpoint = self.http.public
        self.media = MediaEncoder(settings)
        workers = min(available_cores() + 1, 16)
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="prepare")
        self._preparing = asyncio.Semaphore(2 * workers)
        self._pacing = asyncio.Lock()
        self._video_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._held_bytes = 0
        self._freed = asyncio.Event()
        self._detector = IgnoredMediaDetector()
        self._forecast = settings.prices and TokenForecast(settings.label, settings.prices)
        self._warned = False
        #: Whether a reply has had both thinking and an answer.
        self._separates_thinking = False
        #: Whether JSON Schemas are sent. Turned off if the server rejects one.
        self.structured = settings.structured

    @abstractmethod
    def body(self, request: Request) -> RequestBody:
        """Build the request body. This may run in a worker thread."""

    @abstractmethod
    async def send(self, body: RequestBody) -> Reply:
        """Send `body` and return the reply, usually by one call of `post`."""

    @abstractmethod
    def parse_usage(self, raw: bytes) -> Mapping[str, float]:
        """Return the billed tokens of a response that holds no usable reply."""

    def max_tokens(self, body: RequestBody) -> int | None:
        """Return the most tokens that the server may write in reply to `body`, if it is told."""
        return self._settings.max_tokens

    @property
    def window(self) -> int:
        return self.concurrency + min(self.concurrency, _MAX_AHEAD)

    async def check(self) -> None:
        required = self.at_home or self._settings.key_env is not None
        read_key(self._variable, self._settings.model, required=required)
        await self.http.check(self.route)

    async def reply(self, request: Request) -> Reply:
        self.http.throttle.ceiling = self.concurrency
        asked_at = time.monotonic()
        with measure_waits() as waits:
            try:
                reply = await self._reply(request)
            except FilteredError as error:
                reply = Reply("", refused=True, usage=error.usage, notes=(FILTERED,))
        return replace(reply, waited=reply.waited + (waits.sent_at or asked_at) - asked_at)

    async def _reply(self, request: Request) -> Reply:
        if request.schema is None or not self.structured:
            return await self._ask(request)
        try:
            return await self._ask(request)
        except SchemaRefusedError as error:
            refusal = error
        try:
            reply = await self._ask(replace(request, schema=None))
        except ItemError as error:
            error.usage = _add_usage(error.usage, refusal.usage)
            raise
        # Only success confirms that the schema was the cause: some errors quote the whole request.
        if self.structured:
            self.structured = False
            print_status(f"warning: {self._settings.label}: {_NO_SCHEMA} ({refusal}).")
        return replace(reply, usage=_add_usage(reply.usage, refusal.usage))

    async def post(self, path: str, body: RequestBody, read: Callable[[bytes], Reply]) -> Reply:
        """Send `body` with rate limiting and retries, and sum the usage of all attempts."""
        wasted: Counter[str] = Counter()
        forecast, size = self._forecast, cache(lambda: body.request_size(self.max_tokens(body)))
        payment = Payment((lambda budget: forecast.quote(size(), budget)) if forecast else None)

        def bill(usage: Mapping[str, float]) -> None:
            payment.bill(priced := self._with_cost(usage))
            if forecast and payment.is_limited and "cost" in priced:
                forecast.learn(size(), usage, payment.seconds)

        def read_and_count(raw: bytes) -> Reply:
            try:
                reply = self._check_thinking(read(raw))
            except (RetryableError, ItemError):
                with suppress(RetryableError), retry_on_parse_error(raw):
                    wasted.update(usage := self.parse_usage(raw))
                    if "input_tokens" in usage:
                        bill(usage)
                raise
            bill(reply.usage)
            return reply

        try:
            reply = await self.http.post(
                path,
                body.payload,
                read_and_count,
                payment,
                tokens=body.estimated_tokens,
                used=_total_tokens,
                apply_headers=self._with_real_model_name,
            )
        except ItemError as error:
            error.usage = self._with_cost(wasted)
            raise
        ignored = self.ignored(body, reply)
        notes = (*body.notes, *reply.notes, *([MEDIA_IGNORED] if ignored else []))
        wasted.update(reply.usage)
        return replace(reply, usage=self._with_cost(wasted), notes=notes, ignored=ignored)

    def ignored(self, body: RequestBody, reply: Reply) -> tuple[MediaKind, ...]:
        """Return the kinds of media that the server ignored, by its token counts. Warn once."""
        ignored = self._detector.ignored(body, reply.usage)
        if ignored and not self._warned:
            self._warned = True
            print_status(f"warning: {self._settings.label}: {MEDIA_IGNORED}.")
        return ignored

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        await self.http.close()

    async def _ask(self, request: Request) -> Reply:
        if request.speak or any(message.role == "assistant" for message in request.messages):
            # One request per event loop pass, so each is sent before the next is built. Otherwise
            # dialogues move in step, and every turn waits for the work of all the others.
            async with self._pacing:
                await asyncio.sleep(0)
        # A video's other questions wait here for its first, and leave the threads to other videos.
        async with self._video_lock(request), self._preparing:
            while self._held_bytes > MAX_HELD_BYTES:
                self._freed.clear()
                await self._freed.wait()
            check_stop()
            if self.media.is_quick(request.messages):
                body = self.body(request)
            else:
                loop = asyncio.get_running_loop()
                body = await loop.run_in_executor(self._threads, self.body, request)
        self._held_bytes += body.size
        try:
            return await self.send(body)
        finally:
            self._held_bytes -= body.size
            self._freed.set()

    def _video_lock(self, request: Request) -> AbstractAsyncContextManager[None]:
        parts = (part for message in request.messages for part in message.parts)
        video = next((p for p in parts if isinstance(p, Attachment) and p.kind == "video"), None)
        if video is None:
            return nullcontext()
        return self._video_locks.setdefault(recording_name(video.file), asyncio.Lock())

    def _check_thinking(self, reply: Reply) -> Reply:
        """Reject a thinking-only reply, unless the server has once sent thinking and an answer."""
        if not reply.thinking.strip() or reply.cut_off or reply.refused:
            return reply
        if (reply.raw or reply.text).strip() or reply.speech:
            self._separates_thinking = True
            return reply
        if not self._separates_thinking:
            raise ItemError(
                "the server gave the whole reply as thinking (reasoning_content), and no answer. "
                "If it does so every time, its reasoning parser does not fit the model."
            )
        return replace(reply, notes=(*reply.notes, ONLY_THINKING))

    def _with_real_model_name(self, reply: Reply, headers: Mapping[str, str]) -> Reply:
        """Take the model's name from LiteLLM's header, as its body repeats the requested name."""
        real = parse_model_name(headers.get("x-litellm-model-name"))
        if real and reply.answered_by in ("", self._settings.target):
            return replace(reply, answered_by=real.partition("/")[2] or real)  # drop the provider
        return reply

    def _with_cost(self, usage: Mapping[str, float]) -> dict[str, float]:
        prices = self._settings.prices
        stored = {k: n for k, n in usage.items() if k not in (PICTURE_TOKENS, EXTRA_INPUT_TOKENS)}
        if prices and "input_tokens" in usage:
            stored["cost"] = prices.cost(usage)
        return stored


def audio_endpoint(
    settings: AudioServerSettings, vendor: type[RemoteModel], kind: type[Endpoint] = Endpoint
) -> Endpoint:
    """Build a TTS or ASR server's endpoint, sending nothing. Raise if a needed key is not set."""
    base_url = settings.base_url or os.environ.get(vendor.URL_VARIABLE) or vendor.HOME
    required = base_url.rstrip("/") == vendor.HOME or settings.key_env is not None
    key = read_key(settings.key_env or vendor.KEY_VARIABLE, settings.model, required=required)
    return kind(
        base_url,
        key,
        timeout=settings.timeout,
        retries=settings.retries,
        outage_wait=settings.outage_wait,
        key_header=vendor.KEY_HEADER,
        requests_per_minute=settings.requests_per_minute,
    )


def nonzero_counts(**counts: Any) -> dict[str, float]:
    """Return a response's token counts as integers, without those that are absent or 0."""
    return {name: int(count) for name, count in counts.items() if count}


def output_limit(limits: Iterable[object], replies: object) -> int | None:
    """Return the most tokens of all replies, from a request's fields. Below 1 is no limit."""
    stated = [limit for limit in limits if isinstance(limit, int)]
    if not stated or min(stated) < 1:
        return None
    return max(stated) * (replies if isinstance(replies, int) and replies > 1 else 1)


def _add_usage(one: Mapping[str, float], other: Mapping[str, float]) -> dict[str, float]:
    return {name: one.get(name, 0) + other.get(name, 0) for name in {**one, **other}}


def _total_tokens(reply: Reply) -> float:
    return reply.usage.get("input_tokens", 0) + reply.usage.get("output_tokens", 0)
