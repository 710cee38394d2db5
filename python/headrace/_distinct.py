"""Counting distinct values. All NaNs are one value, and so are -0.0 and +0.0."""

import threading
from typing import Any, Self, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from headrace import _native
from headrace._arguments import CPU, device_name, integer
from headrace._borrow import begin, borrow_input, on_host
from headrace._elements import INTP_ZERO
from headrace._native import View
from headrace._transform import copy

_MIN_PRECISION = 4
_MAX_PRECISION = 18
_HASH_BITS = 64


def count_distinct(x: object, *, stream: object = None, threads: int | None = None) -> np.intp:
    """The exact number of distinct values, as numpy.unique(x).size."""
    call, view = begin(x, stream, threads)
    return INTP_ZERO + _native.count_distinct(call, view)


class HyperLogLog:
    """Estimates the number of distinct values in 2**precision bytes, for a precision from 4 to 18,
    with a relative standard error of 1.04 / sqrt(2**precision).

    It takes arrays on any device, and its registers do not depend on which. A number is the same
    value in every integer type, and in both float types; 1 and 1.0 differ.
    """

    __slots__ = ("_lock", "_precision", "_sketches")

    def __init__(self, precision: SupportsIndex = 14) -> None:
        self._precision = integer(precision, "precision", _MIN_PRECISION, _MAX_PRECISION)
        # One for each device that values have come from. They are merged when they are read.
        self._sketches: dict[int, View] = {}
        self._lock = threading.RLock()

    @classmethod
    def from_registers(cls, registers: object) -> Self:
        """A sketch with a copy of another's `registers`, which may be bytes."""
        array = (
            np.frombuffer(registers, np.uint8)
            if isinstance(registers, bytes)
            else on_host(registers, None)
        )
        precision = array.size.bit_length() - 1
        if array.dtype != np.uint8 or array.size == 0 or array.shape != (1 << precision,):
            raise ValueError(
                f"registers must be 2**precision uint8, not {array.dtype} {array.shape}"
            )
        sketch = cls(precision)
        if array.max() > (highest := _HASH_BITS - precision + 1):
            raise ValueError(f"these are not a sketch's registers, which are at most {highest}")
        sketch._sketches[CPU] = borrow_input(array.copy())
        return sketch

    @property
    def precision(self) -> int:
        return self._precision

    @property
    def registers(self) -> NDArray[np.uint8]:
        """A copy on the host. Its bytes are the same in every release."""
        merged = np.zeros(1 << self._precision, np.uint8)
        call, view = begin(merged, None, None)
        with self._lock:
            for sketch in self._sketches.values():
                _native.hyperloglog_merge(call, borrow_input(on_host(sketch, None)), view)
        return merged

    def add(self, x: object, *, stream: object = None, threads: int | None = None) -> Self:
        """Notes the elements of `x`, and returns this sketch."""
        call, view = begin(x, stream, threads)
        with self._lock:
            _native.hyperloglog_add(call, view, self._sketch_on(view.device, stream))
        return self

    def merge(
        self, other: "HyperLogLog", *, stream: object = None, threads: int | None = None
    ) -> Self:
        """Notes all that `other`, of the same precision, has seen, and returns this sketch."""
        if not isinstance(other, HyperLogLog):
            raise TypeError(f"other must be a HyperLogLog, not {type(other).__name__}")
        if other._precision != self._precision:
            raise ValueError(f"{other!r} cannot be merged into {self!r}")
        # Registers only rise, so `other` needs no lock, which could deadlock with its own merge.
        for sketch in list(other._sketches.values()):
            call, _ = begin(sketch, stream, threads)
            with self._lock:
                _native.hyperloglog_merge(call, sketch, self._sketch_on(sketch.device, stream))
        return self

    def estimate(self, *, stream: object = None, threads: int | None = None) -> np.float64:
        with self._lock:
            sketches = list(self._sketches.values())
            whole = sketches[0] if len(sketches) == 1 else self.registers
            return np.float64(_native.hyperloglog_estimate(*begin(whole, stream, threads)))

    def _sketch_on(self, device: int, stream: object) -> View:
        if device not in self._sketches:
            zeros = np.zeros(1 << self._precision, np.uint8)
            there = (
                zeros if device == CPU else copy(zeros, device=device_name(device), stream=stream)
            )
            self._sketches[device] = borrow_input(there)
        return self._sketches[device]

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_registers, (self.registers.tobytes(),)

    def __repr__(self) -> str:
        return f"HyperLogLog(precision={self._precision})"
