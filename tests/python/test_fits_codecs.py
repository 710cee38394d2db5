"""HCOMPRESS and PLIO, which CPU threads decode for either device, against astropy and CFITSIO."""

import gzip
import re
import struct
from concurrent.futures import ThreadPoolExecutor

import fitsio
import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import assert_same, noise, read, table
from test_fits_writers import NARROW_INTEGERS, QUANTIZATIONS, SEEDS, Case

MIB = 1 << 20


@pytest.fixture(params=SEEDS[: len(SEEDS) // 4])
def case(request, tmp_path, device):
    return Case([sum(request.function.__name__.encode()), request.param], tmp_path, device)


def flat_tiles(case, most_axes=3):
    """A shape, and tiles of two axes. Small ones overrun the writers' buffers, even at an edge."""
    tile = [case.pick(range(9, 40)) for _ in range(2)]
    shape = [step * case.pick([1, 2, 3]) + case.pick([0, *range(9, step)]) for step in tile]
    for _ in range(case.pick(range(most_axes - 1))):
        shape, tile = [case.pick([1, 3]), *shape], [1, *tile]
    return tuple(shape), tuple(tile)


def test_lossless_hcompress(case):
    shape, tile = flat_tiles(case, 4)
    image = case.integers(shape, case.pick(NARROW_INTEGERS)) // 32  # so does full noise
    if image.ndim > 3 or case.pick([False, True]):
        case.write_with_astropy(image.copy(), "HCOMPRESS_1", tile)
    else:
        fitsio.write(case.path, image, compress="HCOMPRESS", tile_dims=tile)
    case.check(image)


def test_lossy_hcompress(case):
    shape, tile = flat_tiles(case)
    dtype = case.pick(["u1", "i2", "u2", "i4", "f4", "f8"])
    image = (noise(shape, "f8", case.random) + np.indices(shape).sum(0) / 4).astype(dtype)
    case.write_with_astropy(
        image,
        "HCOMPRESS_1",
        tile,
        hcomp_scale=case.pick([4, 9, 30]),
        hcomp_smooth=case.pick([0, 1]),
        quantize_method=case.pick([-1, 1]),
        dither_seed=case.pick([1, 9990]),
    )
    expected = fits.getdata(case.path)
    assert not np.array_equal(expected, image)
    case.check(expected)


def test_quantized_hcompress_with_blanks_and_fallback_tiles(case):
    shape, tile = flat_tiles(case)
    fitsio.write(
        case.path,
        case.floats(shape, case.pick(["f4", "f8"])),
        compress="HCOMPRESS",
        tile_dims=tile,
        qlevel=case.pick([1, 16]),
        qmethod=QUANTIZATIONS[case.pick([-1, 1])],
        dither_seed=case.pick([1, 9990]),
    )
    case.check(fitsio.read(case.path))


def test_plio(case):
    shape, tile = flat_tiles(case)
    tile = case.pick([tile, shape])
    dtype = case.pick(["u1", "i1", "i2", "u2", "i4"])
    image = case.integers(shape, dtype)
    image = image & min(np.iinfo(dtype).max, 2**24 - 1)
    image[case.random.random(shape) < case.pick([0.7, 0.98])] = 0
    if dtype != "u2" and case.pick([False, True]):
        case.write_with_astropy(image.copy(), "PLIO_1", tile)
    else:
        fitsio.write(case.path, image, compress="PLIO", tile_dims=tile)
    case.check(image)


def test_unsigned_plio_is_stored_without_its_offset(tmp_path, device):
    image = np.tile(np.array([0, 1, 32767, 32768, 65535], "u2").repeat(9), (3, 1))
    fitsio.write(tmp_path / "a.fits", image, compress="PLIO")
    assert_same(read(tmp_path / "a.fits", device=device), image)
    assert_same(read(tmp_path / "a.fits", device=device, raw=True), (image ^ 32768).view("i2"))


@pytest.mark.parametrize("edge", [-32768, 32767])
def test_lossy_pixels_are_clipped_as_by_cfitsio(tmp_path, device, edge):
    path = tmp_path / "a.fits"
    image = (edge - np.sign(edge) * (noise((32, 32), "u1") % 5).astype(int) ** 3).astype("i2")
    fits.CompImageHDU(image, compression_type="HCOMPRESS_1", hcomp_scale=3).writeto(path)
    expected = fitsio.read(path)
    assert not np.array_equal(fits.getdata(path), expected), "astropy wraps them round"
    assert_same(read(path, device=device), expected)


def test_every_spelling_of_smooth(tmp_path):
    path = tmp_path / "a.fits"
    image = (noise((40, 40), "f4") + 9 * np.arange(40)).astype("i2")
    expected = []
    for smooth in (0, 1):
        options = {"compression_type": "HCOMPRESS_1", "hcomp_scale": 9, "hcomp_smooth": smooth}
        fits.CompImageHDU(image, **options).writeto(path, overwrite=True)
        expected.append(fits.getdata(path))
    assert not np.array_equal(*expected)
    for text, smooth in [(b"T", 1), (b"F", 0), (b"1.0", 1), (b"0.", 0)]:
        contents = re.sub(rb"(ZVAL2   = ).{20}", rb"\g<1>" + text.rjust(20), path.read_bytes())
        assert_same(read(contents), expected[smooth])


def flat_stream(rows, columns):
    return b"\xdd\x99" + struct.pack(">3iq", rows, columns, 0, 0) + bytes(4)


def one_tile(shape, stream, codec="HCOMPRESS_1"):
    cards = {"ZCMPTYPE": codec, "ZTILE1": shape[1], "ZTILE2": shape[0]}
    return table(shape, "i2", {"COMPRESSED_DATA": ("1PB", [stream])}, **cards)


@pytest.mark.parametrize(
    ("stream", "codec", "cause"),
    [
        (flat_stream(4000, 6000), "HCOMPRESS_1", "the HCOMPRESS dimensions are not the tile's"),
        (flat_stream(-4, -6), "HCOMPRESS_1", "the HCOMPRESS dimensions are not the tile's"),
        (flat_stream(6, 4), "HCOMPRESS_1", "the HCOMPRESS dimensions are not the tile's"),
        (flat_stream(4, 6)[:-1], "HCOMPRESS_1", "the compressed stream ends too early"),
        (bytes(40), "HCOMPRESS_1", "invalid HCOMPRESS header"),
        (bytes(40), "PLIO_1", "invalid PLIO list"),
        (struct.pack(">4h", 0, 0, 4, 0x4019), "PLIO_1", "it decodes to more than the tile holds"),
    ],
    ids=range(7),
)
def test_a_damaged_tile_is_named(device, stream, codec, cause):
    with pytest.raises(hr.FormatError, match=f"HDU 1: tile 0: corrupt data: {cause}"):
        read(one_tile((4, 6), stream, codec), device=device)
    assert_same(read(one_tile((4, 6), flat_stream(4, 6)), device=device), np.zeros((4, 6), "i2"))


def test_a_tile_past_the_memory_limit_says_what_it_needs(device):
    contents = one_tile((800, 800), flat_stream(800, 800))
    with pytest.raises(hr.LimitError, match=r"tile 0: .* limit of (\d+) MiB") as caught:
        read(contents, device=device, memory_limit=4 * MIB)
    needed = int(re.search(r"limit of (\d+) MiB", str(caught.value))[1])
    assert not read(contents, device=device, memory_limit=needed * MIB).any()
    with pytest.raises(hr.LimitError):
        read(contents, device=device, memory_limit=(needed - 1) * MIB)


def test_the_report_counts_all_but_fallback_tiles_as_the_cpus(tmp_path, gpu):
    image = noise((96, 50), "f4")
    image[16:32] = image[64:80] = 1.5
    fitsio.write(tmp_path / "a.fits", image, compress="HCOMPRESS", dither_seed=5)
    found, report = hr.read_fits(tmp_path / "a.fits", device=gpu, report=True)
    assert (report.cpu_tiles, report.cuda_tiles + report.hardware_tiles) == (4, 2)
    assert_same(found.to_numpy(), fitsio.read(tmp_path / "a.fits"))


def test_wide_tiles_that_fill_several_slots(tmp_path, device):
    path = tmp_path / "a.fits"
    options = {"compress": "HCOMPRESS", "tile_dims": (8, 12001), "dither_seed": 9999}
    fitsio.write(path, noise((48, 12001), "f4"), **options)
    expected = fitsio.read(path)
    assert_same(read(path, device=device, threads=1), expected)
    assert_same(read(gzip.compress(path.read_bytes(), 0), device=device, threads=3), expected)


@pytest.mark.parametrize("codec", ["HCOMPRESS", "PLIO"])
def test_threads_decode_different_images_at_once(tmp_path, codec):
    images = [noise((200, 150 + seed), "u2", seed) // 64 for seed in range(4)]
    for index, image in enumerate(images):
        fitsio.write(tmp_path / f"{index}.fits", image, compress=codec)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(read, [tmp_path / f"{index % 4}.fits" for index in range(40)])
    for index, image in enumerate(found):
        assert_same(image, images[index % 4])


def test_a_batch_of_files_in_different_codecs(tmp_path, device):
    images = np.array([noise((40, 30), "i2", seed) & 255 for seed in range(7)])
    paths = [tmp_path / f"{index}.fits" for index in range(len(images))]
    for index, path in enumerate(paths):
        fitsio.write(path, images[index], compress=["HCOMPRESS", "PLIO", "RICE"][index % 3])
    for section in (np.s_[:, :], np.s_[10:35, 3:9]):
        (stack,) = hr.read_fits_batch(paths, [1], section=section, device=device, threads=2)
        assert_same(stack if device == "cpu" else stack.to_numpy(), images[:, *section])
