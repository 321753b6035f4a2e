"""The order of some rows, from a plain sort, which is several times as quick as an argsort."""

import numpy as np

from dfdx.kernels.arrays import Array, extremes, map_blocks, stable_order

_FEW = 4096  # rows, for which packing costs more than it saves
_SIGN = np.int64(-(2**63))
_BLOCK = 1 << 15


def sorting(group: Array | None, value: Array) -> Array:
    """The order of the rows by group, and then by value. Groups are whole numbers from 0 up.

    A row's group, the leading bits of its value and its own number are packed into one key.
    """
    last = 0 if group is None else int(group.max(initial=0))
    rows, group_bits = len(value), last.bit_length()
    row_bits = rows.bit_length()
    value_bits = 64 - group_bits - row_bits
    if rows < _FEW or value_bits < 1 or value.dtype.kind not in "fi":
        return _by_argsort(group if last else None, value)
    value = value.astype(float if value.dtype.kind == "f" else np.int64, copy=False)
    ends = np.array(extremes(value))
    if np.isnan(ends).any():
        return _by_argsort(group if last else None, value)
    low, high = _rising(ends)
    dropped = max(int(high - low).bit_length() - value_bits, 0)
    keys = np.empty(rows, np.uint64)

    def pack(at: slice) -> None:
        key = np.subtract(_rising(value[at]), low, out=keys[at])
        key >>= dropped
        if group is not None and last:
            key |= group[at].astype(np.uint64) << value_bits
        key <<= row_bits
        key |= np.arange(at.start, at.stop, dtype=np.uint64)

    map_blocks(pack, rows, _BLOCK)
    keys.sort()

    def misplaced(at: slice) -> Array:
        """The keys of rows that the dropped bits put after a greater value."""
        own = keys[at.start : at.stop + 1]
        alike = np.flatnonzero((own[1:] ^ own[:-1]) < 1 << row_bits)
        before, after = (value.take(_low_bits(own[i], row_bits)) for i in (alike, alike + 1))
        return own[alike[before > after]] >> row_bits

    unsure = np.unique(np.concatenate(map_blocks(misplaced, rows, _BLOCK))) << row_bits
    starts = keys.searchsorted(unsure)
    sizes = keys.searchsorted(unsure | (1 << row_bits) - 1, "right") - starts
    keys &= (1 << row_bits) - 1
    order = keys.view(np.int64)
    run = np.repeat(np.arange(len(sizes)), sizes)
    at = np.arange(len(run)) + (starts - np.cumsum(sizes) + sizes)[run]
    order[at] = order[at][_by_argsort(run, value[order[at]])]
    return order


def _low_bits(keys: Array, bits: int) -> Array:
    return (keys & (1 << bits) - 1).view(np.int64)


def _rising(value: Array) -> Array:
    """Unsigned numbers in the order of these."""
    if value.dtype.kind != "f":
        return (value ^ _SIGN).view(np.uint64)
    bits = (value + 0.0).view(np.int64)  # the sum has no -0.0
    bits ^= bits >> 63 | _SIGN
    return bits.view(np.uint64)


def _by_argsort(group: Array | None, value: Array) -> Array:
    order = np.argsort(value)
    if group is None or not len(order):
        return order
    return order[stable_order(group[order])]
