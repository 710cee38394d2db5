"""The headrace command and the C example, against astropy and NumPy."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from astropy.io import fits

import headrace as hr
from fits_files import assert_same, noise


def strict_json(result):
    document = json.loads(result.stdout.encode("ascii"), parse_constant=pytest.fail)
    assert document["schema_version"] == 1
    return document


def write(path, *images):
    fits.HDUList([fits.PrimaryHDU(), *map(fits.ImageHDU, images)]).writeto(path)
    return path


def assert_summary(row, values, nan_count=0):
    assert (row["count"], row["nan_count"]) == (values.size, nan_count)
    assert (row["min"], row["max"]) == (values.min().item(), values.max().item())
    assert row["mean"] == pytest.approx(values.mean(dtype="f8"), rel=1e-12)
    assert row["std"] == pytest.approx(values.std(dtype="f8"), rel=1e-10)


@pytest.fixture
def corrupt(mosaic, tmp_path):
    """The mosaic, with a damaged tile in HDU 1."""
    contents = bytearray(mosaic.read_bytes())
    contents[contents.index(b"\x1f\x8b\x08") + 40] ^= 0xFF
    path = tmp_path / "corrupt.fits"
    path.write_bytes(contents)
    return path


@pytest.fixture
def precious(tmp_path):
    """An existing output, alone in its folder, which the test must leave as it is."""
    path = tmp_path / "results" / "out.npy"
    path.parent.mkdir()
    path.write_text("earlier results")
    yield path
    assert list(path.parent.iterdir()) == [path]
    assert path.read_text() == "earlier results"


def test_help_and_version(cli):
    assert cli("--version").stdout == f"headrace {hr.__version__}\n"
    assert cli(status=2).stderr == cli("--help").stdout
    for command in ["info", "stats", "read", "diff", "preview", "devices"]:
        assert f"  {command} " in cli("--help").stdout
        assert cli(command, "--help").stdout.startswith(f"Usage: headrace {command} ")
    assert cli("help", "stats").stdout == cli("stats", "-h").stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("image.fits", "must be a command"),
        ("stats", "needs a file"),
        ("devices x", "takes no file"),
        ("stats x --frobnicate", "--frobnicate"),
        ("stats x --hdu", "requires an argument"),
        ("stats x --hdu 1,,2", "--hdu takes"),
        ("stats x --hdu -1", "--hdu takes"),
        ("stats x --hdu SCI:0", "--hdu takes"),
        ("stats x --hdu 99999999999999999999", "--hdu takes"),
        ("stats x --device gpu", "--device takes"),
        ("stats x --device cuda:", "--device takes"),
        ("stats x --threads 0", "--threads takes"),
        ("stats x --threads 2x", "--threads takes"),
        ("stats x --memory-limit lots", "--memory-limit takes"),
        ("stats x --memory-limit -1G", "--memory-limit takes"),
        ("info x --raw", "--raw"),
        ("read x", "needs -o"),
        ("read -o a.fits b.fits", "ends in .npy"),
        ("stats x[1]", "--hdu, not with brackets"),
    ],
)
def test_usage_errors(cli, arguments, words):
    result = cli(*arguments.split(), status=2)
    assert result.stdout == ""
    assert words in result.stderr


def test_info(cli, mosaic):
    (listed,) = strict_json(cli("info", mosaic, "--json"))["files"]
    for index, row in enumerate(listed["hdus"]):
        header = fits.getheader(mosaic, index, disable_image_compression=True)
        assert row["name"] == header.get("EXTNAME", "PRIMARY")
        assert (row["version"], row["stored_bytes"]) == (header.get("EXTVER", 1), header.data_size)
        if row["kind"] == "image":
            image = fits.getdata(mosaic, index, ignore_blank=True)
            assert (row["shape"], row["dtype"]) == (list(image.shape), image.dtype.name)
            assert row["ratio"] == (image.nbytes / header.data_size if "ZIMAGE" in header else None)
    assert [row["kind"] for row in listed["hdus"]] == ["empty", "image", "image", "table", "image"]
    assert listed["hdus"][4]["blank"] == 65535

    name, headings, *rows = cli("info", mosaic).stdout.splitlines()
    assert name == str(mosaic)
    assert re.split(r"  +", rows[2].strip())[:4] == ["2", "SCI:2", "float32", "20 x 30"]
    assert rows[2].index("GZIP_2") == headings.index("CODEC")


def test_stats_cover_every_image_and_skip_blanks(cli, mosaic, device):
    rows = strict_json(cli("stats", mosaic, "--json", "--device", device))["images"]
    assert [row["hdu"] for row in rows] == [1, 2, 4]
    assert all(row["device"].startswith(device) for row in rows)
    assert_summary(rows[0], fits.getdata(mosaic, 1))
    assert_summary(rows[1], fits.getdata(mosaic, 2))
    mask = fits.getdata(mosaic, 4, ignore_blank=True)
    assert_summary(rows[2], mask[mask != 65535], nan_count=3)

    (raw,) = strict_json(cli("stats", mosaic, "--json", "--raw", "--hdu=4"))["images"]
    assert_summary(raw, mask[mask != 65535].astype(int) - 32768, nan_count=3)


def test_hdus_come_in_the_order_asked(cli, mosaic):
    options = ["--hdu", "mask, SCI:2", "--hdu", "1", "--threads", "2", "--memory-limit", "0.5GiB"]
    rows = strict_json(cli("stats", "--json", mosaic, *options))["images"]
    assert [row["hdu"] for row in rows] == [4, 2, 1]


def test_the_table_shows_a_spread_far_below_the_mean(cli, tmp_path):
    values = 1e7 + noise((9, 9), "f8") / 10
    headings, row = cli("stats", write(tmp_path / "a.fits", values)).stdout.splitlines()[:2]
    assert len(row) == len(headings)
    shown = [float(cell) for cell in row.split()[-4:]]
    assert shown == pytest.approx(
        [values.min(), values.max(), values.mean(), values.std()], abs=1e-3
    )


def test_json_numbers_are_exact_and_strict(cli, tmp_path):
    images = [
        np.array([1, 2**64 - 1], "u8"),
        np.array([-(2**63), 2**53 + 1], "i8"),
        np.array([5e-324, 0.1 + 0.2]),
        np.array([-np.inf, np.inf]),
        np.array([np.nan], "f4"),
    ]
    rows = strict_json(cli("stats", "--json", write(tmp_path / "a.fits", *images)))["images"]
    extremes = [[row["min"], row["max"]] for row in rows]
    assert extremes[:3] == [image.tolist() for image in images[:3]]
    assert extremes[3:] == [["-Infinity", "Infinity"], [None, None]]
    assert (rows[4]["count"], rows[4]["mean"], rows[4]["std"]) == (0, None, None)


@pytest.mark.parametrize(
    "name",
    [b'q"\\ \n\x1b[2J.fits', "é星🔭".encode(), b"\xe9 \xed\xa0\x80 \xf4\x90\x80\x80"],
)
def test_any_file_name_stays_text(cli, mosaic, tmp_path, name):
    shutil.copy(mosaic, tmp_path / os.fsdecode(name))
    names = [os.fsdecode(name), os.fsdecode(name + b"-missing")]
    document = strict_json(cli("stats", "--json", *names, cwd=tmp_path, status=2))
    assert document["images"][0]["file"] == name.decode(errors="replace")
    assert document["errors"][0]["file"] == name.decode(errors="replace") + "-missing"
    result = cli("stats", *names, cwd=tmp_path, status=2)
    lines = [*result.stdout.splitlines(), *result.stderr.splitlines()]
    assert all(line.isprintable() for line in lines)
    # Two tables of three images with a gap between, a gap and nine lines for each chart, an error.
    assert len(lines) == 2 * 4 + 1 + 3 * 10 + 1


def test_stats_go_on_after_bad_files_and_hdus(cli, mosaic, corrupt, tmp_path, device):
    cut = tmp_path / "cut.fits"
    cut.write_bytes(mosaic.read_bytes()[:-4000])
    files = [tmp_path / "missing.fits", corrupt, write(tmp_path / "empty.fits"), cut, mosaic]
    result = cli("stats", "--json", "--device", device, *files, status=2)
    document = strict_json(result)
    done = [(os.path.basename(row["file"])[:3], row["hdu"]) for row in document["images"]]
    assert done == [
        ("cor", 2),
        ("cor", 4),
        ("cut", 1),
        ("cut", 2),
        *(("mos", n) for n in (1, 2, 4)),
    ]
    assert [error["file"] for error in document["errors"]] == list(map(str, files[:4]))
    assert result.stderr.splitlines() == [f"headrace: {e['message']}" for e in document["errors"]]
    assert re.search(r"corrupt.fits.*HDU 1.*tile", result.stderr)

    result = cli("stats", mosaic, "--hdu", "0,3,9,NOPE,1", status=2)
    first_table = result.stdout.split("\n\n")[0]
    assert (len(result.stderr.splitlines()), len(first_table.splitlines())) == (4, 2)


def test_a_missing_gpu_is_an_error(cli, mosaic, precious):
    for command in [["stats", mosaic], ["read", mosaic, "-o", precious], ["devices"]]:
        result = cli(*command, "--device", "cuda:999", status=2)
        assert result.stdout == ""
        assert "cuda" in result.stderr.lower()


def test_auto_looks_for_the_driver_only_for_long_work(cli, mosaic, corrupt, gpu):
    def loads_driver(*files, status=0):
        traced = os.environ | {"LD_DEBUG": "libs"}
        return "libcuda.so" in cli("stats", "--threads=1", *files, env=traced, status=status).stderr

    assert not loads_driver(mosaic)
    # Only the size of a later file counts, and this one fails at once.
    os.truncate(corrupt, 0)
    os.truncate(corrupt, 2**33)
    assert loads_driver(mosaic, corrupt, status=2)


def test_devices(cli):
    rows = strict_json(cli("devices", "--json"))["devices"]
    described = [(each.device, each.name, each.processors) for each in hr.devices()]
    assert [(row["device"], row["name"], row["processors"]) for row in rows] == described
    assert ("No GPU: " in cli("devices").stdout) == (len(rows) == 1)


def test_a_failed_write_of_the_results_is_an_error(cli, mosaic):
    with open("/dev/full", "w") as full:
        assert "No space left" in cli("info", mosaic, stdout=full, status=2).stderr


@pytest.mark.parametrize("dtype", ["i1", "u2", "i8", "f4"])
@pytest.mark.parametrize("shape", [(5,), (2, 3, 4)])
def test_read_writes_what_numpy_loads(cli, tmp_path, dtype, shape):
    values = noise(shape, dtype)
    cli("read", write(tmp_path / "a.fits", values), "-o", "out.npy", cwd=tmp_path, umask=0o027)
    loaded = np.load(tmp_path / "out.npy", mmap_mode="r")
    assert_same(loaded, values)
    assert loaded.offset % 64 == 0
    assert (tmp_path / "out.npy").stat().st_mode & 0o777 == 0o640


def test_read_stacks_files_then_hdus(cli, mosaic, tmp_path, device):
    frames = noise((2, 20, 30), "f4", seed=9)
    other, out = write(tmp_path / "other.fits", *frames), tmp_path / "out.npy"
    science = [fits.getdata(mosaic, index) for index in (1, 2)]
    result = cli("read", mosaic, other, "--hdu", "2,1", "-o", out, "--device", device, "--json")
    assert_same(np.load(out), np.array([science[::-1], frames[::-1]], "f4"))
    assert strict_json(result)["shape"] == [2, 2, 20, 30]
    cli("read", other, mosaic, "-o", out, "--device", device)
    assert_same(np.load(out), np.array([frames[0], science[0]], "f4"))


def test_read_replaces_through_a_link_and_keeps_the_mode(cli, mosaic, tmp_path):
    target, link = tmp_path / "target.npy", tmp_path / "link.npy"
    target.touch(0o600)
    link.symlink_to(target)
    cli("read", mosaic, "--hdu", "MASK", "--raw", "-o", link)
    assert_same(np.load(target), fits.getdata(mosaic, "MASK", do_not_scale_image_data=True))
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)


def test_a_mismatch_is_named_before_decoding(cli, corrupt, precious, tmp_path):
    other = write(tmp_path / "other.fits", noise((20, 31), "f4"))
    (message,) = cli("read", corrupt, other, "-o", precious, status=2).stderr.splitlines()
    assert re.search(r"other.fits: HDU 1 is float32 20 x 31.*corrupt.fits.*20 x 30", message)


def test_failures_leave_the_output_as_it_was(cli, mosaic, corrupt, precious):
    assert "tile" in cli("read", mosaic, corrupt, "-o", precious, status=2).stderr
    assert "memory" in cli("read", mosaic, "--memory-limit=1", "-o", precious, status=2).stderr

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    result = cli("read", mosaic, "-o", precious, preexec_fn=limit_file_size, status=2)
    assert "File too large" in result.stderr
    assert "No such file" in cli("read", mosaic, "-o", precious.parent / "a/b.npy", status=2).stderr


def test_read_never_replaces_its_input(cli, mosaic, tmp_path):
    source = shutil.copy(mosaic, tmp_path / "a.fits")
    (tmp_path / "link.npy").symlink_to(source)
    assert "also an input" in cli("read", source, "-o", tmp_path / "link.npy", status=2).stderr
    assert source.read_bytes() == mosaic.read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_output_as_it_was(programs, long_file, precious, number):
    command = [programs / "headrace", "read", long_file, "-o", precious, "--device=cpu"]
    with subprocess.Popen(
        [*command, "--threads=1"], preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        while process.poll() is None and len(list(precious.parent.iterdir())) == 1:
            time.sleep(0.001)
        process.send_signal(number)
    assert process.returncode == -number


def test_progress_shows_on_a_terminal(programs, long_file):
    screen, terminal = pty.openpty()
    command = [programs / "headrace", "stats", "--device=cpu", *[long_file] * 1000]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.close(terminal)
        shown = os.read(screen, 100)
        process.kill()
    os.close(screen)
    assert re.match(rb"\rfile \d+ of 1000, (headers|HDU 1): \d+%", shown)


def test_the_c_example(programs, mosaic, device):
    command = [programs / "image_stats", mosaic, *([device] if device == "cuda" else [])]
    output = subprocess.check_output(command, text=True)
    values = fits.getdata(mosaic, 1).astype("f8")
    numbers = [float(number) for number in re.findall(r"[\d.]+", output)]
    assert numbers == pytest.approx([values.size, values.mean(), values.std()], rel=1e-8)


@pytest.mark.parametrize(("version", "shown"), [(0, "SCI"), (1, "SCI"), (2, "SCI:2")])
def test_a_name_is_shown_as_hdu_takes_it(cli, tmp_path, version, shown):
    path = tmp_path / "a.fits"
    fits.ImageHDU(np.zeros(3), name="SCI", ver=version).writeto(path)
    assert f" {shown} " in cli("info", path, "--hdu", shown).stdout
