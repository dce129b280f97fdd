"""Mixing channels down, where a plain mean would cancel those that have opposite signs."""

import numpy as np
from numpy.typing import NDArray

_BLOCKS_A_SECOND = 5
# Blocks are compared this many at a time, which bounds the memory.
_BATCH = 64
# At this correlation the mean of two channels has lost 7 dB, and at the next, 13 dB.
_OPPOSED, _INVERTED = -0.6, -0.9
# The power of a 16-bit sample's last bit.
_FAINT = 1e-9
# Soft sounds beside a loud one go with it. With the fade this stays within a second, which is
# the margin that a streamed soundtrack's pieces have.
_REACH = 2
# Not -1, which would cancel what the channels have in common instead.
_OPPOSED_WEIGHT = -0.5


def mixed(samples: NDArray[np.float32], rate: int) -> NDArray[np.float32]:
    """Mix (channels, n) samples to (1, n): their mean, except where channels would cancel.

    >>> wave = np.float32([0.5, -0.5, 0.25, -0.25])
    >>> mixed(np.stack([wave, -wave]), 8000).tolist(), mixed(np.stack([wave, 0 * wave]), 8000)[0, 0]
    ([[0.5, -0.5, 0.25, -0.25]], np.float32(0.25))
    """
    mean: NDArray[np.float32] = samples.mean(axis=0, keepdims=True, dtype=np.float32)
    opposed = opposed_blocks(samples, rate)
    if not opposed.any():
        return mean
    padded = np.pad(opposed, ((_REACH, _REACH), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * _REACH + 1, axis=0)
    near = np.asarray(windows.any(axis=2))
    weights = np.where(near, _OPPOSED_WEIGHT, 1.0)
    weights /= np.abs(weights).sum(axis=1, keepdims=True)
    size = _block_size(rate)
    for block, after in enumerate(weights):
        if near[max(0, block - 1) : block + 1].any():
            before, span = weights[max(0, block - 1)], slice(block * size, (block + 1) * size)
            fade = np.arange(samples[:, span].shape[1]) / size
            mean[0, span] = before @ samples[:, span] + fade * ((after - before) @ samples[:, span])
    return mean


def opposed_blocks(samples: NDArray[np.float32], rate: int) -> NDArray[np.bool_]:
    """Return, for each 0.2 s and channel, whether it is in antiphase to an earlier channel."""
    return _anticorrelated(_covariances(samples, _block_size(rate)), _OPPOSED)


def inverted_channels(samples: NDArray[np.float32], rate: int) -> NDArray[np.bool_]:
    """Return, for each channel, whether it is overall the inverse of an earlier one."""
    whole = _covariances(samples, _block_size(rate)).sum(axis=0, keepdims=True)
    found: NDArray[np.bool_] = _anticorrelated(whole, _INVERTED)[0]
    return found


def _block_size(rate: int) -> int:
    return max(1, rate // _BLOCKS_A_SECOND)


def _covariances(samples: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """Return covariances, shaped (blocks, channels, channels). The last block may be short."""
    channels, length = samples.shape
    whole = length // size * size
    batches = [
        samples[:, at : min(at + _BATCH * size, whole)].reshape(channels, -1, size)
        for at in range(0, whole, _BATCH * size)
    ]
    if whole < length:
        batches.append(samples[:, None, whole:])
    found = [np.zeros((0, channels, channels), np.float32)]
    for batch in batches:
        centred = batch - batch.mean(axis=2, keepdims=True)
        found.append(np.einsum("ibn,jbn->bij", centred, centred) / size)
    return np.concatenate(found)


def _anticorrelated(covariances: NDArray[np.float32], limit: float) -> NDArray[np.bool_]:
    powers = np.diagonal(covariances, axis1=1, axis2=2)
    against = np.zeros(powers.shape, bool)
    for channel in range(1, powers.shape[1]):
        # Against both powers, so that a faint channel, which cancels little, does not count.
        both = powers[:, :channel] + powers[:, channel, None] + _FAINT
        cancels = 2 * covariances[:, channel, :channel] < limit * both
        against[:, channel] = (cancels & ~against[:, :channel]).any(axis=1)
    return against
