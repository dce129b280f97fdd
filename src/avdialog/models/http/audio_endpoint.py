"""The HTTP endpoint of remote TTS voices and ASR models."""

import os
from typing import Protocol

from avdialog.models.http.endpoint import Endpoint
from avdialog.models.http.model import RemoteModel
from avdialog.models.http.server import read_key


class ConnectionSettings(Protocol):
    """The settings that are needed to connect to an audio server."""

    @property
    def model(self) -> str: ...
    @property
    def base_url(self) -> str | None: ...
    @property
    def key_env(self) -> str | None: ...
    @property
    def timeout(self) -> float: ...
    @property
    def retries(self) -> int: ...
    @property
    def requests_per_minute(self) -> float | None: ...


def audio_endpoint(
    settings: ConnectionSettings, vendor: type[RemoteModel], kind: type[Endpoint] = Endpoint
) -> Endpoint:
    """Build the endpoint without sending anything. Raise if a required API key is not set."""
    base_url = settings.base_url or os.environ.get(vendor.URL_VARIABLE) or vendor.HOME
    required = base_url.rstrip("/") == vendor.HOME or settings.key_env is not None
    key = read_key(settings.key_env or vendor.KEY_VARIABLE, settings.model, required=required)
    return kind(
        base_url,
        key,
        timeout=settings.timeout,
        retries=settings.retries,
        key_header=vendor.KEY_HEADER,
        requests_per_minute=settings.requests_per_minute,
    )
