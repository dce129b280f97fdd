"""Choice of the waiting rows that make the next batch."""

from collections.abc import Sequence
from dataclasses import dataclass

from avdialog.models.hf.rows import Row

_MB = 1 << 20
# This much padding costs less than running another batch.
_FREE_PADDING = 1024
# Running out of memory at one length says much the same about slightly shorter ones.
_SIMILAR = 0.8


@dataclass(frozen=True)
class Limits:
    """Batch size and memory limits for one kind of device."""

    #: The default for `batch_size`.
    rows: int
    #: For one batch: its tokens with padding, its bytes, and the share that may be padding.
    tokens: int
    size: int
    padding: float
    #: The bytes of prepared rows at which preparation pauses.
    ahead: int


def limits_for(device: str) -> Limits:
    if device.startswith("cpu"):
        # A CPU is saturated by one picture, so more of them would only delay the journal.
        return Limits(rows=64, tokens=8192, size=16 * _MB, padding=0.06, ahead=256 * _MB)
    if device.startswith("mps"):
        # Its memory is the system's, which swaps before it runs out.
        return Limits(rows=8, tokens=8192, size=256 * _MB, padding=0.25, ahead=512 * _MB)
    return Limits(rows=16, tokens=65_536, size=2048 * _MB, padding=0.25, ahead=2048 * _MB)


class Planner:
    """Chooses batches within the limits, and shrinks them after out-of-memory errors."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        #: From each of these lengths up, the most rows that may fit in memory.
        self._caps: dict[float, int] = {}

    def choose(self, waiting: Sequence[Row], ceiling: int) -> list[Row]:
        """Return the first row, so that none starves, and the compatible rows nearest in length."""
        first, *others = waiting
        alike = [row for row in others if row.form == first.form]
        batch, width, tokens, size = [first], first.length, first.length, first.size
        for row in sorted(alike, key=lambda row: abs(row.length - first.length)):
            if len(batch) >= ceiling:
                break
            wider = max(width, row.length)
            padded = wider * (len(batch) + 1)
            if (
                padded <= self.limits.tokens
                and size + row.size <= self.limits.size
                and padded - tokens - row.length <= max(_FREE_PADDING, self.limits.padding * padded)
                and all(len(batch) < cap for at, cap in self._caps.items() if wider >= at)
            ):
                batch.append(row)
                width, tokens, size = wider, tokens + row.length, size + row.size
        return batch

    def ran_out_of_memory(self, batch: Sequence[Row]) -> None:
        """Halve all later batches of such lengths."""
        self._caps[_SIMILAR * max(row.length for row in batch)] = len(batch) // 2
