"""The HTTP client for served models, and the only layer that retries their requests.

Retrying is ours because each attempt goes back through the throttle, which may pick another
server, and our waits are kept out of latency: counted in, one `Retry-After: 3` made an instant
reply take 3.01 s.
"""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

import aiohttp

from avdialog.base.concurrency import raise_open_file_limit
from avdialog.base.errors import InputError, ItemError, TimedOutError, first_line
from avdialog.base.progress import print_status
from avdialog.models.http.body import RequestBody
from avdialog.models.http.errors import (
    RESUME_HINT,
    BrokenResponseError,
    FilteredError,
    NoResponseError,
    QuotaError,
    RateLimitError,
    RetryableError,
    UnavailableServerError,
    UnreachableError,
    embedded_error,
    http_error,
    quota_spent_error,
    rate_limit_wait,
)
from avdialog.models.http.outage import Attempts, OutageWatch
from avdialog.models.http.server import CONNECT_SECONDS, ApiRoute, Server, check_route
from avdialog.models.http.throttle import (
    MAX_BACKOFF_SECONDS,
    MAX_WAIT_SECONDS,
    Permit,
    Throttle,
    backoff,
    record_wait,
)
from avdialog.runs.requests import Payment, paid_request, waiting

Result = TypeVar("Result")

MAX_RESPONSE_BYTES = 64 * 1024**2
#: How long quota errors must last to stop the run. DashScope's clear within a minute.
QUOTA_SECONDS = 62.0
_CHECK_SECONDS = 10.0
#: How often one request may be rate-limited while others get through.
_MAX_LIMITED = 100
#: How often in a row a server may refuse a lone request: about two minutes of backing off.
_MAX_REFUSALS = 9
#: The consecutive faults that mark a server as dead (more than one request can cause), and the
#: tries for a server that has never answered.
_MAX_FAULTS, _FIRST_TRIES = 16, 4


def new_session(
    timeout: float | None, headers: Mapping[str, str], *middlewares: aiohttp.ClientMiddlewareType
) -> aiohttp.ClientSession:
    """Create an aiohttp session with no connection limit, since the throttle sets that."""
    raise_open_file_limit()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        timeout=aiohttp.ClientTimeout(total=timeout, sock_connect=CONNECT_SECONDS),
        headers=headers,
        middlewares=middlewares,
    )


class Endpoint:
    """An HTTP client for one or more servers of the same model, with rate limiting and retries."""

    def __init__(
        self,
        base_urls: str | Sequence[str],
        key: str | None,
        *,
        timeout: float,
        retries: int,
        outage_wait: float = 0,
        key_header: str = "Authorization",
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
    ) -> None:
        self.servers = [Server(url) for url in split_urls(base_urls)]
        self.public = ", ".join(sorted(server.public for server in self.servers))
        self.throttle = Throttle(len(self.servers), requests_per_minute, tokens_per_minute)
        secrets = [key or "", *(secret for server in self.servers for secret in server.secrets)]
        # A placeholder such as "x" is no secret, and replacing it would garble messages.
        self._secrets = [secret for secret in secrets if len(secret) >= 6]
        self._headers = {"Content-Type": "application/json"}
        if key and key_header != "Authorization":
            self._headers[key_header] = key
        elif key:
            for server in self.servers:
                self._headers |= server.key_headers(key)
            if any(server.url.user for server in self.servers):
                self._headers.pop(key_header, None)  # the URL's own credentials go there
        self.max_response_bytes = MAX_RESPONSE_BYTES
        self._timeout = timeout
        self._retries = retries
        self._outage = OutageWatch(self.public, outage_wait)
        #: The number of successful requests when the servers were found dead.
        self._dead_at: int | None = None
        #: When the current unbroken series of quota errors began.
        self._spent_since: float | None = None
        self._warned_of_quota = False
        self._session: aiohttp.ClientSession | None = None

    async def check(self, route: ApiRoute | None = None) -> None:
        """Raise unless some server accepts connections and has `route`, if one is given.

        Nothing is billed. A server that fails gets a warning, and is retried now and then.
        """
        checks = (self._check(server, route) for server in self.servers)
        errors = [e for e in await asyncio.gather(*checks, return_exceptions=True) if e is not None]
        if len(errors) == len(self.servers):
            raise errors[0]
        self._outage.was_reached = True
        for error in errors:
            print_status(f"warning: {getattr(error, 'problem', error)}")

    async def post(
        self,
        path: str,
        body: bytes | RequestBody,
        read: Callable[[bytes], Result],
        payment: Payment,
        *,
        tokens: float = 0,
        used: Callable[[Result], float | None] = lambda result: None,
        apply_headers: Callable[[Result, Mapping[str, str]], Result] = lambda result, _: result,
    ) -> Result:
        """Post `body` and parse the response with `read`, which may raise `RetryableError`.

        Each attempt waits for its `payment`, which `read` bills.

        For the token rate limit, `tokens` estimates the request's size and `used` returns the real
        one. `apply_headers` adds information from the response's headers to the result.
        """

        async def attempt(permit: Permit) -> Result:
            server = self.servers[permit.server_state.number]
            with paid_request():
                try:
                    headers, raw = await self.send(server, "POST", path, body)
                except (NoResponseError, BrokenResponseError, asyncio.CancelledError):
                    payment.bill_unanswered()
                    raise
                result = apply_headers(read(raw), headers)
            self.throttle.succeeded(permit, tokens, used(result))
            permit.server_state.rest(rate_limit_wait(headers, used(result) or 1))
            return result

        return await self.call_with_retries(attempt, tokens, payment)

    async def call_with_retries(
        self,
        attempt: Callable[[Permit], Awaitable[Result]],
        tokens: float = 0,
        payment: Payment | None = None,
    ) -> Result:
        """Call `attempt` under the throttle, and retry it after each `RetryableError`.

        `attempt` itself must report its success to the throttle.
        """
        failures = tries = waits = 0
        served_at_start, asked_at = self.throttle.served, time.monotonic()
        attempts, outage_tries = Attempts(), 0
        while True:
            served = self.throttle.served
            with waiting():
                permit = await self.throttle.enter(tokens)
            try:
                async with payment.reserved() if payment else nullcontext():
                    sent_at = time.monotonic()
                    result = await attempt(permit)
                self._succeeded()
                record_wait(asked_at, sent_at)
                return result
            except FilteredError:
                record_wait(asked_at, sent_at)  # it becomes a reply
                raise
            except QuotaError as error:
                wait, waits = self._quota_wait(error, sent_at, waits), waits + 1
                self.throttle.limited(permit, error.wait, MAX_BACKOFF_SECONDS)
                if waits > _MAX_LIMITED:
                    raise self._final_error(error, tries + waits) from None
            except RetryableError as error:
                if self._is_outage(error, attempts, permit):
                    wait, outage_tries = _retry_delay(error, outage_tries), outage_tries + 1
                else:
                    tries += 1
                    wait = self._record_failure(permit, error, failures, tries)
                    # Waiting for a turn on a busy server is no fault of this request.
                    busy = permit.server_state.active > 1 or self.throttle.served > served
                    if not (isinstance(error, RateLimitError) and busy):
                        failures += 1
                    spent = failures > self._retries or tries > self._retries + _MAX_LIMITED
                    if spent and self.throttle.served == served_at_start:
                        self._dead_at = served_at_start
                    if spent or self._servers_are_dead(permit, error, failures):
                        raise self._final_error(error, tries + outage_tries) from None
            finally:
                self.throttle.leave(permit)
            with waiting():
                await asyncio.sleep(wait)

    async def retry(self, work: Callable[[Server], Awaitable[Result]]) -> Result:
        """Run unbilled `work`, such as an upload, with retries but outside the throttle."""
        tries = waits = 0
        attempts = Attempts()
        while True:
            sent_at = time.monotonic()
            try:
                result = await work(self.servers[tries % len(self.servers)])
                self._succeeded()
                return result
            except QuotaError as error:
                wait, waits = self._quota_wait(error, sent_at, waits), waits + 1
            except RetryableError as error:
                wait = _retry_delay(error, tries)
                tries += 1
                if not self._outage.waits_after(error, attempts) and tries > self._retries:
                    raise self._final_error(error, tries) from None
            with waiting():
                await asyncio.sleep(wait)

    async def send(
        self,
        server: Server,
        method: str,
        path: str,
        body: bytes | RequestBody | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> tuple[Mapping[str, str], bytes]:
        """Send one request, unthrottled and without retries. Return its headers and body."""
        limit = self.max_response_bytes
        if self._session is None:
            self._session = new_session(self._timeout, self._headers)
        if isinstance(body, RequestBody):  # or it would go in chunks, which some servers refuse
            headers = {**(headers or {}), "Content-Length": str(body.size)}
        try:
            # No redirects: they would take the media, and perhaps the key, to another host.
            async with self._session.request(
                method,
                server.at(path),
                data=body,
                headers=headers,
                proxy=server.proxy,
                allow_redirects=False,
            ) as response:
                chunks, size = [], 0
                async for chunk in response.content.iter_any():
                    chunks.append(chunk)
                    size += len(chunk)
                    if size > limit:
                        raise ItemError(f"the response is past the limit of {limit >> 20} MiB.")
        except (aiohttp.ClientError, OSError) as error:
            raise self.connection_error(error) from None
        raw = b"".join(chunks)
        if not 200 <= response.status < 300:
            text = self.redact(raw.decode(errors="replace"))
            raise http_error(server.public, response.status, response.headers, text)
        return response.headers, raw

    def connection_error(self, error: Exception) -> RetryableError:
        """Return the exception for a connection that timed out, broke or could not be made."""
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return UnreachableError(self.redact(first_line(error)))
        if isinstance(error, TimeoutError):
            return NoResponseError(f"no response within {self._timeout:g} s")
        began = isinstance(error, aiohttp.ClientPayloadError)
        return (BrokenResponseError if began else UnavailableServerError)(
            self.redact(first_line(error))
        )

    def reported(self, error: Any) -> Exception:
        """Return the exception for the `error` object in a response with a success status."""
        return embedded_error(self.public, self.redact(json.dumps({"error": error})))

    def redact(self, text: str) -> str:
        """Replace API keys and other credentials in `text`."""
        for secret in self._secrets:
            text = text.replace(secret, "[key]")
        return text

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _check(self, server: Server, route: ApiRoute | None) -> None:
        await server.check()
        if route:
            # A session of its own, since a check may run in another event loop than the requests.
            async with new_session(min(self._timeout, _CHECK_SECONDS), self._headers) as session:
                await check_route(session, server, route)

    def _succeeded(self) -> None:
        self._spent_since = None
        self._outage.succeeded()

    def _is_outage(self, error: RetryableError, attempts: Attempts, permit: Permit) -> bool:
        """Return whether no server answers, and there is still time to wait for one."""
        others = (each for each in self.throttle.server_states if each is not permit.server_state)
        if all(each.faults for each in others) and self._outage.waits_after(error, attempts):
            self.throttle.faulted(permit)
            return True
        return False

    def _quota_wait(self, error: QuotaError, sent_at: float, waits: int) -> float:
        """Return the delay after `waits` earlier ones. Raise once the quota has stayed spent."""
        if not self._warned_of_quota:
            self._warned_of_quota = True
            print_status(
                f"{self.public} says that its quota is spent. Waiting a minute, as it may clear."
            )
        self._spent_since = self._spent_since or time.monotonic()
        if sent_at - self._spent_since >= QUOTA_SECONDS:
            raise quota_spent_error(self.public, str(error)) from None
        return max(_retry_delay(error, waits), backoff(waits))

    def _final_error(self, error: RetryableError, tries: int) -> ItemError:
        kind = TimedOutError if isinstance(error, NoResponseError) else ItemError
        waited = f", over {self._outage.limit}" if self._outage.is_over_time else ""
        return kind(f"{self.redact(str(error))} (tries: {tries}{waited})")

    def _servers_are_dead(self, permit: Permit, error: RetryableError, failures: int) -> bool:
        """Return whether the servers fail every request, so that retrying only delays the stop."""
        if self._outage.is_over_time:
            return True
        faults = min(state.faults for state in self.throttle.server_states)
        if error.wait is not None or faults < _MAX_FAULTS:
            return False
        # A server that has worked gets all of one request's retries; a new one, a few seconds.
        if not self.throttle.served and failures > _FIRST_TRIES and permit.server_state.active == 1:
            self._dead_at = 0
        return self._dead_at == self.throttle.served

    def _record_failure(
        self, permit: Permit, error: RetryableError, failures: int, tries: int
    ) -> float:
        """Report a failure to the throttle, and return how long this request should wait."""
        if not isinstance(error, RateLimitError):
            self.throttle.faulted(permit)
            return _retry_delay(error, failures)
        self.throttle.limited(permit, error.wait)
        # If all the refusals are of this one request, it is the request that fails.
        refusals = min(state.refusals for state in self.throttle.server_states)
        if refusals >= max(_MAX_REFUSALS, tries + 1):
            raise InputError(
                f"{self.public} goes on refusing every request. {error}",
                f"wait or raise the account's limits, {RESUME_HINT}",
            )
        # Without a hint, the throttle holds it until the server has room.
        return min(error.wait or 0, MAX_WAIT_SECONDS)


def _retry_delay(error: RetryableError, failures: int) -> float:
    return backoff(failures) if error.wait is None else min(error.wait, MAX_WAIT_SECONDS)


def split_urls(base_urls: str | Sequence[str]) -> list[str]:
    """Return the distinct base URLs in a list or a comma-separated string."""
    urls = base_urls.split(",") if isinstance(base_urls, str) else base_urls
    return list(dict.fromkeys(url.strip() for url in urls if url.strip())) or [""]
