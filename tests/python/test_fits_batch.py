"""read_fits_batch, iter_fits and the command's stacks, against astropy."""

import contextlib
import gc
import gzip
import importlib.util
import itertools
import os
import resource
import subprocess
import sys
import time
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import assert_same, gzip_1, noise, plain, table, tiled
from processes import alarm, open_files, settled_descriptor_count

HDUS = ["SCI", 2, ("VAR", 1)]
CODECS = ["GZIP_2", "RICE_1", None, "GZIP_1", "HCOMPRESS_1"]
TILES = [None, (7, 11), None, (24, 31), (8, 16)]


def host(array):
    return array.to_numpy() if isinstance(array, hr.DeviceArray) else array


def expected(paths, hdu, section=...):
    return np.stack([fits.getdata(path, hdu)[section] for path in paths])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Like images, stored differently in each file. Two files are gzipped whole."""
    folder, paths = tmp_path_factory.mktemp("batch"), []
    for seed, (codec, tile) in enumerate([*zip(CODECS, TILES, strict=True), ("RICE_1", None)]):
        hdus = fits.HDUList([fits.PrimaryHDU()])
        for name, dtype in (("SCI", "f4"), ("MASK", "u2"), ("VAR", "f4")):
            pixels = noise((24, 31), dtype, 10 * seed + len(hdus))
            if codec is None:
                hdus.append(fits.ImageHDU(pixels, name=name))
            else:
                hdus.append(fits.CompImageHDU(pixels, None, name, codec, tile_shape=tile))
        paths.append(folder / f"{seed}.fits{'.gz' if seed in (3, 5) else ''}")
        hdus.writeto(paths[-1])
    return paths


def damaged(image, tile):
    contents = bytearray(tiled(image))
    length, offset = np.frombuffer(contents, ">u4", 2, 2 * 2880 + 8 * tile)
    contents[2 * 2880 + 8 * len(image) + offset + length - 6] ^= 1  # in its CRC-32
    return bytes(contents)


@pytest.mark.parametrize(
    ("section", "limit"),
    [(None, None), (np.s_[3:9:2, ::-3], 4 << 20), (np.s_[5, 7], None), (np.s_[4:4], None)],
)
def test_stacks_hold_what_astropy_reads(files, device, section, limit):
    sources = [path.read_bytes() if place % 3 == 2 else path for place, path in enumerate(files)]
    options = {"section": section, "device": device, "memory_limit": limit, "report": True}
    stacks, report = hr.read_fits_batch(iter(sources), HDUS, threads=3, **options)
    for stack, hdu in zip(stacks, HDUS, strict=True):
        assert_same(host(stack), expected(files, hdu, ... if section is None else section))
    singly = [hr.read_fits(path, hdu, **options)[1] for path in files for hdu in HDUS]
    assert report.cpu_tiles == sum(each.cpu_tiles for each in singly)
    assert report.cuda_bytes == sum(each.cuda_bytes for each in singly)


def test_one_hdu_gives_one_array_and_raw_the_stored_integers(files):
    assert_same(hr.read_fits_batch(files), expected(files, 1))
    raw = hr.read_fits_batch(files[:1], np.int64(2), raw=True)
    assert_same(raw, (expected(files[:1], 2) ^ 0x8000).view("i2"))
    assert len(hr.read_fits_batch(files, np.arange(1, 3))) == 2


def channel_of(array, channel):
    if isinstance(array, np.ndarray):
        return array[:, channel]
    model = np.empty(array.shape, array.dtype)
    address = array.__cuda_array_interface__["data"][0] + channel * model.strides[1]
    interface = model[:, channel].__array_interface__ | {"data": (address, False)}
    return SimpleNamespace(__cuda_array_interface__=interface)


def test_out_may_be_the_channels_of_one_array(files, device):
    base = hr.copy(np.zeros((len(files), 3, 24, 31), "f4"), device=device)
    outs = [channel_of(base, 2), channel_of(base, 0)]
    first, second = hr.read_fits_batch(files, ["SCI", "VAR"], out=outs)
    assert first is outs[0]
    assert second is outs[1]
    assert_same(host(base)[:, 2], expected(files, "SCI"))
    assert_same(host(base)[:, 0], expected(files, "VAR"))
    assert not host(base)[:, 1].any()


@pytest.mark.parametrize(
    ("outs", "error", "words"),
    [
        (lambda x: x[0], TypeError, "list or tuple of 2 arrays"),
        (lambda x: [x[0]], ValueError, "each of 2 HDUs, but has 1"),
        (lambda x: [x[0], x[1, :5]], ValueError, r"HDU 3: .*\(6, 24, 31\), but out is .*\(5, 24"),
        (lambda x: [x[0], x[1].view("i4")], ValueError, "float32 .* but out is int32"),
        (lambda x: [x[0], x[1, ::-1]], ValueError, "one after another"),
        (lambda x: [x[0], x[1, :, ::-1]], ValueError, "not dense"),
        (lambda x: [x[0], x.reshape(12, 24, 31)[5:11]], ValueError, r"out\[1\] overlaps out\[0\]"),
    ],
)
def test_an_unsuitable_out_is_left_alone(files, outs, error, words):
    memory = np.zeros((2, 6, 24, 31), "f4")
    with pytest.raises(error, match=words):
        hr.read_fits_batch(files, [1, 3], out=outs(memory))
    assert not memory.any()


def test_out_may_not_overlap_a_files_bytes():
    contents = bytearray(plain(noise((4, 4), "u1")))
    out = np.frombuffer(contents, "u1", 16, 2880).reshape(1, 4, 4)
    with pytest.raises(ValueError, match="overlaps the bytes of file 0"):
        hr.read_fits_batch([contents], out=out)


@pytest.mark.parametrize(
    ("odd", "error", "words"),
    [
        (plain(noise((5, 7), "i2")), ValueError, r"int16 \(5, 7\), .* int16 \(5, 6\) .* <bytes 0>"),
        (plain(noise((5, 6), "i4")), ValueError, r"HDU 0: it is int32 \(5, 6\), .* int16 \(5, 6\)"),
        (plain(noise((5, 6), "i2"))[:2900], hr.FormatError, "truncated"),
        (plain(noise((5, 6), "i2"), NAXIS1=2**40), hr.FormatError, "truncated"),
        (b"", hr.FormatError, "empty"),
        (b"name.fits", hr.FormatError, "os.fsdecode"),
    ],
    ids=range(6),
)
def test_a_misfit_anywhere_is_named_before_any_decoding(odd, error, words):
    sources = [plain(noise((5, 6), "i2"))] * 150
    sources[140] = sources[145] = odd
    out = np.zeros((150, 5, 6), "i2")
    with pytest.raises(error, match=f"^<bytes 140>: .*{words}"):
        hr.read_fits_batch(sources, out=out)
    assert not out.any()


def test_more_tiles_than_the_limit_takes_at_once():
    images = noise((5, 1500, 2), "i2")
    sources = [tiled(each[:400]) + tiled(each)[2880:] + tiled(each[:9])[2880:] for each in images]
    stacks = hr.read_fits_batch(sources, [1, 3, 2], memory_limit=4 << 20)
    for stack, rows in zip(stacks, (400, 9, 1500), strict=True):
        assert_same(stack, images[:, :rows])


def test_no_buffer_is_refilled_before_its_kernel_has_run(gpu):
    images = noise((45, 2, 5), "i2")  # each is a batch, so they go thrice round the 14 buffers
    assert_same(host(hr.read_fits_batch(map(plain, images), device=gpu)), images)


def test_only_an_image_that_the_kernels_give_up_goes_to_the_cpu(gpu):
    images = noise((3, 1, 40), "i2")
    stream = gzip_1(images[1, 0])
    tiles = [stream[:10] + b"\x00\x00\x00\xff\xff" * 20_000 + stream[10:]]
    slow = table((1, 40), "i2", {"COMPRESSED_DATA": ("1PB", tiles)})
    sources = [tiled(images[0]), slow, tiled(images[2])]
    stack, report = hr.read_fits_batch(sources, device=gpu, report=True)
    assert_same(host(stack), images)
    assert (report.cpu_tiles, report.cuda_tiles) == (1, 2)


def test_sections_of_unlike_images_stack():
    images = [noise((5, 6), "i2"), noise((9, 4), "i2")]
    sources = [plain(images[0]), tiled(images[1])]
    stack = hr.read_fits_batch(sources, section=np.s_[-3:, :4])
    assert_same(stack, np.stack([image[-3:, :4] for image in images]))
    with pytest.raises(ValueError, match=r"^<bytes 1>: HDU 1: "):
        hr.read_fits_batch(sources, section=np.s_[:, :5])


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
@pytest.mark.parametrize("section", [None, np.s_[2:]])
def test_damage_names_the_file_hdu_and_tile(device, wrap, section):
    image = noise((5, 6), "i2")
    sources = [tiled(image), tiled(image), wrap(damaged(image, 3)), wrap(damaged(image, 2))]
    with pytest.raises(hr.FormatError, match=r"^<bytes 2>: HDU 1: tile 3: "):
        hr.read_fits_batch(sources, device=device, section=section)
    assert_same(host(hr.read_fits_batch(sources[:2], device=device)), np.stack([image, image]))


@pytest.mark.parametrize("function", [hr.read_fits_batch, hr.iter_fits])
@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_verify_finds_a_changed_pixel(function, wrap, tmp_path):
    image = noise((5, 6), "i2")
    fits.writeto(tmp_path / "sound.fits", image, checksum=True)
    sound = (tmp_path / "sound.fits").read_bytes()
    changed = wrap(sound[:2880] + bytes([sound[2880] ^ 1]) + sound[2881:])
    assert_same(np.stack(list(function([sound, wrap(sound)], verify=True))), np.stack([image] * 2))
    assert len(list(function([sound, changed]))) == 2
    with pytest.raises(hr.FormatError, match=r"^<bytes 1>: HDU 0: DATASUM does not match"):
        list(function([sound, changed], verify=True))


@pytest.mark.parametrize("function", [hr.read_fits_batch, hr.iter_fits])
@pytest.mark.parametrize(
    ("paths", "hdus", "error", "words"),
    [
        ("one.fits", 1, TypeError, "not a single file"),
        (Path("one.fits"), 1, TypeError, "not a single file"),
        (7, 1, TypeError, "not iterable"),
        (["a.fits"], [], ValueError, "hdus is empty"),
        (["a.fits"], ("SCI", 2), TypeError, "ambiguous"),
        (["a.fits"], {"SCI", "MASK"}, TypeError, "not a set"),
        (["a.fits"], [1, -1], ValueError, "at least 0"),
        (["a.fits"], 1.0, TypeError, "integer"),
    ],
)
def test_wrong_arguments_are_named_at_once(function, paths, hdus, error, words):
    with pytest.raises(error, match=words):
        function(paths, hdus)


def test_missing_files_and_hdus_are_named(files, tmp_path):
    with pytest.raises(FileNotFoundError) as caught:
        hr.read_fits_batch([*files, tmp_path / "né.fits"])
    assert caught.value.filename == str(tmp_path / "né.fits")
    with pytest.raises(hr.NotFoundError, match=r"0\.fits: there is no HDU named 'WHT'"):
        hr.read_fits_batch(files, [1, "WHT"])
    with pytest.raises(ValueError, match="paths is empty"):
        hr.read_fits_batch([])


def test_thousands_of_files_need_few_descriptors(tmp_path, device):
    images = noise((7, 2, 5), "i2")
    for place, image in enumerate(images):
        (tmp_path / f"{place}.fits").write_bytes(plain(image))
    order = np.random.default_rng(0).integers(7, size=3000 if device == "cpu" else 20)
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    open_before = settled_descriptor_count()
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(64, 2 * open_before), limits[1]))
    try:
        stack = hr.read_fits_batch([tmp_path / f"{place}.fits" for place in order], device=device)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert_same(host(stack), images[order])
    assert device != "cpu" or len(os.listdir("/proc/self/fd")) == open_before
    assert not open_files(tmp_path)


@pytest.mark.parametrize("prefetch", [0, 50])
def test_iteration_gives_each_file_in_turn(files, device, prefetch):
    files = files[1:4]
    images = list(hr.iter_fits(files, HDUS, prefetch, device=device))
    for place, hdu in enumerate(HDUS):
        assert_same(np.stack([host(each[place]) for each in images]), expected(files, hdu))


def test_iteration_takes_unlike_files_and_every_option(files):
    sources = (source for source in [tiled(noise((5, 6), "i2")), files[1]])
    options = {"section": np.s_[1:3], "raw": True, "threads": 1, "memory_limit": 4 << 20}
    (small, report), (large, _) = hr.iter_fits(sources, report=True, **options)
    assert_same(small, noise((5, 6), "i2")[1:3])
    assert_same(large, fits.getdata(files[1])[1:3])
    assert report.cpu_tiles == 2
    assert list(hr.iter_fits([])) == []
    with pytest.raises(hr.UnsupportedError):
        next(hr.iter_fits(files, decompression_backend="hardware"))


def test_iteration_is_lazy_and_reads_ahead():
    taken, contents = [], []

    def endless():
        for number in itertools.count():
            taken.append(number)
            contents.append(bytearray(plain(np.full((2, 2), number, "u1"))))
            yield contents[-1]

    images = hr.iter_fits(endless(), prefetch=3)
    assert taken == []
    assert [next(images)[0, 0] for _ in range(2)] == [0, 1]
    assert taken == [0, 1, 2, 3, 4]
    with pytest.raises(BufferError):
        contents[-1].clear()
    images.close()
    for each in contents:
        each.clear()


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        (lambda: "/no/such.fits", FileNotFoundError),
        (lambda: damaged(noise((5, 6), "i2"), 1), hr.FormatError),
        (lambda: 5, TypeError),
        (lambda: "a\0b", ValueError),
        (lambda: 1 / 0, ZeroDivisionError),
    ],
)
def test_errors_come_in_their_turn(files, bad, error):
    def sources():
        yield from files[:2]
        yield bad()
        yield files[2]

    images = hr.iter_fits(sources(), prefetch=5)
    assert_same(np.stack([next(images), next(images)]), expected(files[:2], 1))
    with pytest.raises(error):
        next(images)
    assert list(images) == []


def test_a_failure_of_paths_keeps_no_image_until_a_collection(files):
    images = []

    def train():
        for image in hr.iter_fits([files[0], None]):
            images.append(weakref.ref(image))

    gc.disable()
    try:
        with contextlib.suppress(TypeError):
            train()
        assert [image() for image in images] == [None]
    finally:
        gc.enable()


def threads():
    return set(os.listdir("/proc/self/task"))


@pytest.mark.parametrize("function", [hr.read_fits_batch, hr.iter_fits])
def test_a_signal_stops_the_reads(long_file, function):
    before = threads()
    with pytest.raises(KeyboardInterrupt), alarm(0.02):  # whole, these would take minutes
        list(function([long_file] * 2000, section=np.s_[:, :1], threads=1))
    assert ends_with_threads(before)


def ends_with_threads(before):
    """A thread stays listed for a moment after it has been joined."""
    deadline = time.monotonic() + 10
    while threads() - before and time.monotonic() < deadline:
        time.sleep(0.01)
    return threads() <= before


def test_leaving_early_ends_the_thread(files, long_file):
    before = threads()
    for _ in hr.iter_fits([files[0], *[long_file] * 2000], prefetch=2000, threads=1):
        assert len(threads() - before) == 1
        break
    assert ends_with_threads(before)


def test_an_open_iteration_survives_a_fork_and_an_exit(files, long_file):
    code = """
import os, sys, headrace as hr
images = hr.iter_fits(sys.argv[1:], prefetch=9)
next(images)
if os.fork() == 0:
    try:
        next(images)
    except ValueError as error:
        print("after a fork" in str(error), next(hr.iter_fits(sys.argv[1:2])).shape)
else:
    print(os.wait()[1])
"""
    command = [sys.executable, "-W", "ignore", "-c", code, files[0], *[long_file] * 3]
    assert subprocess.check_output(command, text=True, timeout=60) == "True (24, 31)\n0\n"


def test_the_command_stacks_in_batches(cli, tmp_path, device):
    images = noise((3, 2, 512, 512), "i2")  # 1 MiB a file, so five make two batches
    for place, (first, second) in enumerate(images):
        (tmp_path / f"{place}.fits").write_bytes(plain(first) + plain(second, extension=True))
    order = [2, 0, 1, 1, 0]
    paths = [tmp_path / f"{place}.fits" for place in order]
    options = ["--hdu", "1,0", "--device", device, "--memory-limit", "4MiB"]
    cli("read", *paths, *options, "-o", tmp_path / "out.npy")
    assert_same(np.load(tmp_path / "out.npy"), images[order, ::-1])


def test_the_pytorch_example_learns(tmp_path):
    if importlib.util.find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")
    rows, columns = np.mgrid[:48, :48]
    for seed in range(8):
        sky = 50 * np.sin(rows / 5 + seed) * np.cos(columns / 7) + noise((48, 48), "f4", seed)
        (tmp_path / f"{seed}.fits").write_bytes(tiled(sky.astype("f4")))
    (tmp_path / "small_cube.fits").write_bytes(plain(np.stack([sky, sky])[:, :20]))
    example = Path(__file__).parents[2] / "examples" / "train.py"
    command = [sys.executable, example, *tmp_path.glob("*.fits"), "--epochs", "10", "--size", "32"]
    output = subprocess.check_output(command, text=True, timeout=300)
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    assert len(losses) == 10
    assert losses[-1] < losses[0] / 2
