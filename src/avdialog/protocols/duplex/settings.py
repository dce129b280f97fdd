"""Settings of the duplex protocol."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from avdialog.judging.speech import DEFAULT_RECOGNISER

ClockName = Literal["real", "virtual", "charged"]
#: How many seconds we listen for past an instance's end.
TAIL = 3.0


class StreamSettings(BaseModel):
    """The `--set` keys that control streaming and polling."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    recogniser: str = DEFAULT_RECOGNISER
    #: By default real for a live model, and virtual for any other.
    clock: ClockName | None = None
    #: Seconds of sound in a chunk.
    chunk: float = Field(default=0.04, ge=0.02, le=0.1)
    #: On the real clock, an attempt that we delayed by more than this many seconds is discarded.
    max_lag: float = Field(default=0.1, gt=0)
    reruns: int = Field(default=2, ge=0, le=10)

    #: A polled model is asked every `tick` seconds. It gets the latest `frames` of those taken
    #: at `fps`, scaled down to `max_side`, and the latest `sound` seconds.
    tick: float = Field(default=1.0, ge=0.1, le=600)
    frames: int = Field(default=4, ge=1, le=256)
    fps: float = Field(default=1.0, ge=0.01, le=30)
    max_side: int = Field(default=640, ge=16)
    sound: float = Field(default=120.0, ge=0.1, le=1800)
