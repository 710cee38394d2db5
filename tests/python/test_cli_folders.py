"""stats and info over folders, and over very many files."""

import gzip
import json
import os
import resource
import subprocess

import h5py
import numpy as np
import pytest

from fits_files import plain

SCALE = int(os.environ.get("HEADRACE_TEST_SCALE", "1"))


def image(value):
    return plain(np.full((2, 3), value, "i4"))


def fill(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(image(number))


def listed(cli, *arguments, **options):
    document = json.loads(cli("info", "--json", *arguments, **options).stdout)
    return [each["file"] for each in document["files"]], document["errors"]


def test_a_folder_gives_its_files_in_order(cli, tmp_path):
    taken = ["B.FIT", "a.fits/in.fts", "a/10.fits", "a/9.fz", "a/z/é 星\n.fits.fz", "b.v2.fits"]
    taken.sort(key=lambda name: name.encode().split(b"/"))
    fill(tmp_path / "night", taken)
    others = ["._B.FIT", ".trash/a.fits", "notes.txt", "fits", "a.fits.md5", "a.tar.gz", "a.gz"]
    fill(tmp_path / "night", others)
    (tmp_path / "night/c.fits.gz").write_bytes(gzip.compress(image(len(taken))))
    (tmp_path / "night/empty").mkdir()
    expected = [f"night/{name}" for name in [*taken, "c.fits.gz"]]

    assert listed(cli, "night/", cwd=tmp_path) == (expected, [])
    rows = json.loads(cli("stats", "--json", "night", cwd=tmp_path).stdout)["images"]
    assert [(row["file"], row["min"]) for row in rows] == [(f, n) for n, f in enumerate(expected)]
    # What is named is taken, whatever its name.
    named = ["night/notes.txt", "night/.trash", "night/._B.FIT"]
    assert listed(cli, *named, cwd=tmp_path)[0] == [named[0], named[1] + "/a.fits", named[2]]
    assert "night/.trash/a.fits" in cli("stats", named[1], cwd=tmp_path).stdout.splitlines()[1]


def test_links_and_pipes(cli, tmp_path):
    fill(tmp_path, ["d/a.fits", "elsewhere/b.fits"])
    links = {"b.fits": "../elsewhere/b.fits", "loop": ".", "up.fits": "..", "x": "../elsewhere"}
    for name, target in (links | {"lost.fits": "nowhere", "self.fits": "self.fits"}).items():
        (tmp_path / "d" / name).symlink_to(target)
    os.mkfifo(tmp_path / "d/pipe.fits")
    files, errors = listed(cli, "d", "d/x", cwd=tmp_path, status=2)
    assert files == ["d/a.fits", "d/b.fits", "d/x/b.fits"]
    assert [error["file"] for error in errors] == ["d/lost.fits", "d/self.fits"]


def test_hdu_and_dataset_choose_the_format(cli, tmp_path):
    fill(tmp_path, ["a.fits"])
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file["x"] = [1, 2]
    for options, names in [
        ([], ["PRIMARY", "/x"]),
        (["--hdu=0"], ["PRIMARY"]),
        (["--dataset=x"], ["/x"]),
    ]:
        rows = json.loads(cli("stats", "--json", tmp_path, *options).stdout)["images"]
        assert [row["name"] for row in rows] == names


def test_what_cannot_be_read_is_reported(cli, tmp_path):
    fill(tmp_path, ["d/z.fits", "none/deeper/notes.txt"])
    (tmp_path / "d/a.fits.bz2").write_bytes(b"BZh91AY&SY" + bytes(99))
    # Too long a path cannot be listed even by root, whom permissions do not stop.
    subprocess.run(["mkdir", "-p", "d/" + "/".join(["m" * 250] * 17)], cwd=tmp_path, check=True)
    files, errors = listed(cli, "none", "d", cwd=tmp_path, status=2)
    assert files == ["d/z.fits"]
    empty, packed, deep = (error["message"] for error in errors)
    assert empty.startswith("none: the folder has no file named like FITS")
    assert "bzip2" in packed
    assert deep.endswith("cannot list the folder: File name too long")


def linked_folder(folder, count, contents):
    """Links are far quicker to make than files. A file can have at most 65,000 of them."""
    folder.mkdir()
    names = [f"{folder}/{number:07}.fits" for number in range(count)]
    for number, name in enumerate(names):
        if number % 60000 == 0:
            with open(source := name, "wb") as file:
                file.write(contents)
        else:
            os.link(source, name)
    return names


def test_a_folder_of_several_pages_and_all_its_failures(cli, tmp_path):
    names = linked_folder(tmp_path / "d", 17000 * SCALE, b"")
    files, errors = listed(cli, tmp_path / "d", status=2)
    assert (files, [error["file"] for error in errors]) == ([], names)
    assert all(error["message"].startswith(error["file"]) for error in errors)

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert listed(cli, *names[:4000], status=2, preexec_fn=fill_the_disk)[1] == errors[:4000]


@pytest.mark.parametrize("form", ["--json", "--bins=64"])
def test_memory_does_not_grow_with_the_files(programs, tmp_path, form):
    linked_folder(tmp_path / "good", 300, plain(np.arange(64, dtype="i2")))
    linked_folder(tmp_path / "bad", 1100, b"")

    def peak_kib(repeats):
        """Read while the command waits on a full pipe: rusage would count this process too."""
        folders = [*["good", "bad"] * repeats, "last", *["bad"] * 3]
        command = [programs / "headrace", "stats", form, *folders]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=tmp_path, **pipes) as process:
            assert any(b"last" in line for line in process.stderr)
            with open(f"/proc/{process.pid}/status") as status:
                return next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))

    assert peak_kib(9 * SCALE) < peak_kib(3) + 512


def test_tables_come_in_pages(cli, tmp_path):
    names = linked_folder(tmp_path / "d", 300, image(7))
    tables = cli("stats", tmp_path / "d", "--bins=0").stdout.split("\n\n")
    columns = [[line.split()[0] for line in table.splitlines()] for table in tables]
    assert columns == [["FILE", *names[:256]]] * 2 + [["FILE", *names[256:]]] * 2
