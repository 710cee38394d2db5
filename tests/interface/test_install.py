"""`cmake --install`, and what a build says when the system lacks something."""

import shlex
import shutil

import pytest

import headrace as hr
from newcomer import ROOT


@pytest.fixture(scope="module")
def prefix(user, build):
    """Installed in one place and then moved to another."""
    user.build("cmake", "--install", build, "--prefix", user.home / "first")
    shutil.copytree(ROOT / "examples", user.home / "examples")
    return (user.home / "first").rename(user.home / "moved prefix")


def test_the_command_uses_the_libraries_beside_it(user, prefix):
    user.try_command(prefix / "bin/headrace")
    assert f"libheadrace.so.0 => {prefix}/" in user.run("ldd", prefix / "bin/headrace")


def test_nothing_installed_leads_back_to_the_checkout(prefix, build):
    described = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(described) >= 3
    for path in described:
        assert not any(str(folder) in path.read_text() for folder in (ROOT, build)), path
    assert not list(prefix.rglob("libcuda*"))


def test_pkg_config(user, prefix):
    (folder,) = prefix.rglob("pkgconfig")

    def ask(*what):
        return shlex.split(user.run("pkg-config", *what, "headrace", PKG_CONFIG_PATH=folder))

    assert ask("--modversion") == [hr.__version__]
    flags = [*ask("--cflags", "--libs"), f"-Wl,-rpath,{folder.parent}"]
    for name in ("image_stats", "markers"):
        user.build("cc", f"examples/{name}.c", *flags, "-o", name)
    user.try_examples(user.home)


def test_find_package(user, prefix):
    user.build("cmake", "-S", "examples", "-B", "built", f"-DCMAKE_PREFIX_PATH={prefix}")
    user.build("cmake", "--build", "built", "--target", "image_stats", "markers")
    user.try_examples(user.home / "built")


@pytest.mark.usefixtures("build")
def test_all_missing_libraries_are_named_at_once(user):
    empty = [
        f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PROGRAM")
    ]
    tools = [
        f"-DCMAKE_C_COMPILER={shutil.which('cc')}",
        f"-DCMAKE_MAKE_PROGRAM={shutil.which('make')}",
    ]
    options = [*empty, *tools, f"-DCMAKE_FIND_ROOT_PATH={user.home}/nothing", "-DHEADRACE_CUDA=OFF"]
    said = user.run(shutil.which("cmake"), "-S", ROOT, "-B", "bare", *options, status=1)
    assert "sudo apt-get install zlib1g-dev libdeflate-dev libpng-dev libhdf5-dev\n" in said
    assert said.count("CMake Error") == 1
