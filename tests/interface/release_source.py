"""pip, building from the last commit and from the source distribution in dist/, for
`make release-check`. To be quick, one build has kernels for one GPU and the other has none."""

import sys

from newcomer import ROOT


def test_from_git(user, standin):
    programs = user.make_venv(sys.executable, "git")
    source = f"git+{ROOT.as_uri()}"
    user.build(programs / "pip", "install", source, CMAKE_ARGS="-DHEADRACE_CUDA_ARCHS=90")
    for device in ("cpu", "cuda"):
        user.try_package(programs / "python", device=device, **standin)
        user.try_command(programs / "headrace", device=device, **standin)


def test_from_the_source_distribution(user):
    programs = user.make_venv(sys.executable, "sdist")
    install = [programs / "pip", "install", "--no-cache-dir", *ROOT.glob("dist/*.tar.gz")]

    hidden = "-DCMAKE_DISABLE_FIND_PACKAGE_HDF5=ON -DCMAKE_DISABLE_FIND_PACKAGE_PNG=ON"
    said = user.build(*install, status=1, CMAKE_ARGS=hidden)
    assert "sudo apt-get install libpng-dev libhdf5-dev\n" in said

    user.build(*install, CMAKE_ARGS="-DHEADRACE_CUDA=OFF")
    user.try_package(programs / "python")
    user.try_command(programs / "headrace")
