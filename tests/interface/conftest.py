import pytest

import headrace as hr
from newcomer import BUILD, Newcomer


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return Newcomer(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="session")
def build():
    if not (BUILD / "cmake_install.cmake").exists():
        pytest.skip("the package was not imported from a CMake build")
    return BUILD


@pytest.fixture(scope="session")
def standin(build):
    """The variables under which a program finds the stand-in driver."""
    if not (build / "standin").exists() or len(hr.devices()) == 1:
        pytest.skip("this build has no kernels")
    return {"LD_LIBRARY_PATH": build / "standin"}
