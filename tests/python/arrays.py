"""Seeded, awkward arrays for the operations, and their copies on a GPU."""

from types import SimpleNamespace

import numpy as np

import headrace as hr

INTEGERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]
FLOATS = ["f4", "f8"]
DTYPES = INTEGERS + FLOATS

SHAPE = (3, 14, 25)
VIEWS = [
    lambda x: x[...],
    lambda x: x.T,
    lambda x: x[::-1, :, ::-1],
    lambda x: x[1:, 2:-3, 5::2],
    lambda x: np.broadcast_to(x[:1, :, :1], x.shape),
    lambda x: x[1, 2, 3, ...],
]


def specials(dtype):
    if np.dtype(dtype).kind == "f":
        info = np.finfo(dtype)
        edges = [0.0, 1.0, 0.1, info.max, info.smallest_subnormal, np.inf, np.nan]
        return np.array([*edges, *(-edge for edge in edges)], dtype)
    info = np.iinfo(dtype)
    return np.array([0, 1, info.min, info.min + 1, info.max - 1, info.max], dtype)


def ordinary(dtype, shape=SHAPE, seed=0):
    """Finite, and with ties."""
    rng = np.random.default_rng(seed)
    if np.dtype(dtype).kind == "f":
        return rng.normal(0, 30, shape).round(1).astype(dtype)
    return rng.integers(max(np.iinfo(dtype).min, -100), 100, shape).astype(dtype)


def awkward(dtype, shape=SHAPE, seed=0):
    """Ordinary, with special values in a tenth of the places."""
    rng = np.random.default_rng(seed + 1)
    special = rng.choice(specials(dtype), shape)
    return np.where(rng.random(shape) < 0.1, special, ordinary(dtype, shape, seed))


def placed(x, device, view=VIEWS[0]):
    """view(x), of a copy of x on the device, which is its `base`."""
    copy = hr.copy(x, device=device)
    if device == "cpu":
        return view(copy)
    dense = np.empty(x.shape, x.dtype)
    part = view(dense)
    address = copy.__cuda_array_interface__["data"][0]
    address += part.ctypes.data - dense.ctypes.data if address else 0
    interface = {**part.__array_interface__, "data": (address, False)}
    return SimpleNamespace(__cuda_array_interface__=interface, base=copy)


def cases(dtype, device):
    """Pairs of an array on the device and its values. The last ones are long, or need a copy."""
    for seed, view in enumerate(VIEWS):
        x = (ordinary if seed % 2 else awkward)(dtype, seed=seed)
        yield placed(x, device, view), view(x)
    x = ordinary(dtype, 40_001)
    yield placed(x, device, lambda whole: whole[1:]), x[1:]
    if device == "cpu":
        x = awkward(dtype)
        yield x.astype(x.dtype.newbyteorder()), x
        yield np.frombuffer(b"\0" + x.tobytes(), dtype, offset=1), x.reshape(-1)


def assert_identical(got, expected):
    """The same type, shape and values. A DeviceArray stands for a NumPy array."""
    if isinstance(got, hr.DeviceArray):
        got = got.to_numpy()
    assert isinstance(got, np.generic) == isinstance(expected, np.generic)
    np.testing.assert_array_equal(got, expected, strict=True)


def assert_same_bits(got, expected):
    got = hr.copy(got, device="cpu")
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()
