"""Between numpy arrays and the library's values. As in an .npz, the offsets of a ragged `x` are `x.lod0` and so on."""

import ctypes
import itertools
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from progtool._library import UsageError, c, c_string, checked

Arrays = dict[str, NDArray[Any]]

_BF16 = 22
_CODES = {
    "bool": 0,
    "int16": 1,
    "int32": 2,
    "int64": 3,
    "float16": 4,
    "float32": 5,
    "float64": 6,
    "uint8": 20,
    "int8": 21,
    "uint16": _BF16,  # as in Paddle
    "complex64": 23,
    "complex128": 24,
}
_NAMES = {code: name for name, code in _CODES.items()}


def _set(values: int, name: str, given: ArrayLike) -> None:
    array = np.asarray(given)
    if array.dtype.name not in _CODES:
        raise UsageError(f'input "{name}": a program takes no {array.dtype}')
    array = np.asarray(array, array.dtype.name, order="C")  # in this machine's byte order too
    dims = (ctypes.c_int64 * array.ndim)(*array.shape)
    checked(c.pt_values_set, values, c_string(name), _CODES[array.dtype.name], array.ndim, dims, array.ctypes.data)


def _nest(values: int, name: str, given: ArrayLike) -> None:
    offsets = np.asarray(given)
    if offsets.ndim != 1 or offsets.dtype.kind not in "iu":
        raise UsageError(f'input "{name}": offsets are a list of integers')
    offsets = np.ascontiguousarray(offsets, np.int64)
    checked(c.pt_values_nest, values, c_string(name), offsets.ctypes.data, len(offsets))


@contextmanager
def values_of(arrays: Mapping[str, ArrayLike]) -> Iterator[int]:
    levels = {
        name: list(itertools.takewhile(arrays.__contains__, (f"{name}.lod{n}" for n in itertools.count())))
        for name in arrays
    }
    offsets = set(itertools.chain(*levels.values()))
    values = checked(c.pt_values_new)
    try:
        for name in arrays:
            if name not in offsets:
                _set(values, name, arrays[name])
                for level in reversed(levels[name]):
                    _nest(values, name, arrays[level])
        yield values
    finally:
        c.pt_values_free(values)


def _array_of(value: int) -> NDArray[Any]:
    code, shape = c.pt_value_dtype(value), c.pt_value_dims(value)[: c.pt_value_rank(value)]
    array = np.empty(shape, _NAMES[code])
    if math.prod(shape):
        ctypes.memmove(array.ctypes.data, c.pt_value_data(value), array.nbytes)
    if code != _BF16:
        return array
    bits = array.astype(np.uint32)
    bits <<= np.uint32(16)
    return bits.view(np.float32)


def arrays_of(values: int) -> Arrays:
    arrays, count = {}, ctypes.c_size_t()
    for value in itertools.takewhile(bool, (c.pt_values_at(values, n) for n in itertools.count())):
        name = os.fsdecode(c.pt_value_name(value))
        arrays[name] = _array_of(value)
        for level in itertools.count():
            if not (offsets := c.pt_value_offsets(value, level, ctypes.byref(count))):
                break
            arrays[f"{name}.lod{level}"] = np.array(offsets[: count.value], np.int64)
    return arrays
