"""The public interface has kept all that is recorded of it, and the record notices what matters."""

import shutil

import pytest

import facts_c
import facts_python
import record
from newcomer import ROOT


@pytest.mark.usefixtures("build")
@pytest.mark.parametrize("part", record.PARTS)
def test_nothing_is_lost_or_changed(part, tmp_path):
    if not record.can_observe(part):
        pytest.skip("no GPU, and BUILD/standin is not on LD_LIBRARY_PATH")
    recorded = record.recorded(part)
    assert recorded
    assert sorted(recorded - set(record.PARTS[part](tmp_path))) == []


@pytest.mark.usefixtures("build")
@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("} hr_options;", "int64_t more; } hr_options;", False),
        ("hr_status_name(hr_status status)", "hr_status_name(hr_status renamed)", False),
        ("HR_OK = 0,", "HR_OK = 0, HR_ERROR_NEW = 99,", False),
        ("} hr_error;", "int64_t more; } hr_error;", True),
        ("double *z;", "double *more; double *z;", True),
        ("double *z;", "float *z;", True),
        ("hr_status_name(hr_status status)", "hr_status_name(int status)", True),
        ("HR_ERROR_IO = 2", "HR_ERROR_IO = 99", True),
    ],
)
def test_edits_of_the_headers(old, new, breaks, tmp_path):
    include = shutil.copytree(ROOT / "include", tmp_path / "include")
    (header,) = [path for path in include.glob("headrace/*.h") if old in path.read_text()]
    header.write_text(header.read_text().replace(old, new))
    declared = {fact for fact in record.recorded("c") if not fact.startswith(("symbol", "soname"))}
    assert bool(declared - set(facts_c.header_facts(include, tmp_path))) == breaks


@pytest.mark.parametrize(
    ("edited", "breaks"),
    [
        (lambda path, hdu=None, more=0, *, first=1, raw=False: 0, False),
        (lambda path, more=0, hdu=None, *, raw=False: 0, True),
        (lambda path, hdu=None, *, raw=False, more: 0, True),
        (lambda path, hdu=None, *, raw=True: 0, True),
        (lambda path, *, hdu=None, raw=False: 0, True),
        (lambda file, hdu=None, *, raw=False: 0, True),
    ],
)
def test_edits_of_a_signature(edited, breaks):
    before = set(facts_python.parameter_facts("read", lambda path, hdu=None, *, raw=False: 0))
    assert bool(before - set(facts_python.parameter_facts("read", edited))) == breaks
