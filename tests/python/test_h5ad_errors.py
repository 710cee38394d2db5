"""A wrong name lists the right ones, and damage gets one line that says where it is."""

import gc
import os
import re

import h5py
import numpy as np
import pytest

import headrace as hr
from h5ad_files import FORMS, GENERATIONS, TIGHT, Categorical, names, write_h5ad
from ranks import assert_same, counts

COUNTS, LABELS = counts()
X = FORMS["csr"](np.log1p(COUNTS))
OBS = {"group": Categorical(LABELS.astype("i1"), ["a", "b", "c"]), "size": LABELS * 2}


@pytest.fixture
def path(tmp_path):
    layers = {"dense": X.toarray()}
    return write_h5ad(tmp_path / "x.h5ad", X, OBS, layers=layers, compression="gzip")


@pytest.fixture
def refusal(capfd):
    def message_of(kind, path, groupby="group", **options):
        with pytest.raises(kind) as caught:
            hr.ranksum_h5ad(path, groupby, **options)
        message = str(caught.value)
        assert message.startswith(f"{path}: ")
        assert message.count(str(path)) == 1
        assert capfd.readouterr() == ("", "")
        return message.removeprefix(f"{path}: ")

    return message_of


@pytest.mark.parametrize("generation", GENERATIONS)
def test_wrong_names_list_those_that_exist(tmp_path, refusal, generation):
    var, layers = {"symbol": names("S", 7)}, {"counts": COUNTS, "scaled": COUNTS}
    path = write_h5ad(tmp_path / "x.h5ad", X, OBS, var=var, layers=layers, generation=generation)
    for options, message in [
        ({"groupby": "Group"}, "obs has no column 'Group'; its columns: 'group', 'size'"),
        ({"groupby": ""}, "obs has no column ''; its columns: 'group', 'size'"),
        ({"gene_symbols": "name"}, "var has no column 'name'; its columns: 'symbol'"),
        ({"layer": "count"}, "there is no layer 'count'; the layers: 'counts', 'scaled'"),
        ({"use_raw": True}, "there is no raw; the layers: 'counts', 'scaled'"),
    ]:
        assert refusal(hr.NotFoundError, path, **options) == message
    with pytest.raises(hr.NotFoundError, match="there are 'a', 'b', 'c'"):
        hr.ranksum_h5ad(path, "group", reference="control")


def test_a_long_list_is_cut_short(tmp_path, refusal):
    path = write_h5ad(tmp_path / "x.h5ad", X, dict.fromkeys(names("column ", 300), LABELS))
    assert refusal(hr.NotFoundError, path).endswith("'column 54' and 245 more")


def test_wrong_arguments(path):
    with pytest.raises(ValueError, match="raw has no layers"):
        hr.ranksum_h5ad(path, "group", layer="dense", use_raw=True)
    with pytest.raises(TypeError, match="groupby must be a name"):
        hr.ranksum_h5ad(path, LABELS)
    with pytest.raises(TypeError, match="use_raw must be True or False"):
        hr.ranksum_h5ad(path, "group", use_raw="no")
    for base in (2, None):
        with pytest.raises(ValueError, match="normalize takes natural logs"):
            hr.ranksum_h5ad(path, "group", normalize=True, log_base=base)
    with pytest.raises(hr.NotFoundError, match=r"in cells\['group'\], no cell has the label 'z'"):
        hr.ranksum_h5ad(path, "group", cells={"group": "z"})
    with pytest.raises(FileNotFoundError):
        hr.ranksum_h5ad(path.with_name("absent.h5ad"), "group")


def test_an_interrupted_open_leaves_no_file_open(path, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("headrace._h5ad.closing", interrupt)
    before = len(os.listdir("/proc/self/fd"))
    with pytest.raises(KeyboardInterrupt):
        hr.ranksum_h5ad(path, "group")
    gc.collect()
    assert len(os.listdir("/proc/self/fd")) <= before


def test_a_newer_format_is_told_from_damage(path, refusal):
    """The type of float32 or float64 starts with its version and class, 0x11."""
    path.write_bytes(re.sub(rb"\x11(?= [\x1f\x3f]\0[\4\10]\0\0\0)", b"\xf1", path.read_bytes()))
    assert "may need a later libhdf5 than " in refusal(hr.FormatError, path)


def changed(values, place, value):
    values = np.array(values)
    values[place] = value
    return values


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("X/indices", None, "X/indices is missing"),
        ("X/indices", X.indices[1:], f"X/indices has {X.nnz - 1} of int32, but {X.nnz} values"),
        ("X/indices", X.indices * 1.0, "X/indices has"),
        ("X/data", X.data[:, None], "X/data has 2 axes, not 1"),
        ("X/indptr", X.indptr[1:], "X/indptr has 60 elements, but 60 cells need 61"),
        ("X/indptr", X.indptr + 1, "X/indptr[0] is 1, but it must be 0"),
        ("X/indptr", changed(X.indptr, 9, -5), "X/indptr[9] is -5, but cell 8 must end"),
        ("X/indptr", changed(X.indptr, 60, 9999), "X/indptr[60] is 9999, but cell 59 must end"),
        ("X@shape", None, "X has no shape of two integers"),
        ("X@shape", (60, -7), "X has a negative shape"),
        ("X@shape", (60, 8), "var/_index has 7 rows, but X has 8 genes"),
        ("X@encoding-type", "coo", "X is not a CSR or CSC matrix: its encoding is 'coo'"),
        ("X", COUNTS[1:], "obs/group has 60 rows, but X has 59 cells"),
        ("X", COUNTS[0], "X has 1 axes, not 2"),
        ("obs", None, "obs is missing"),
        ("obs", LABELS, "obs is not a table"),
        ("var/_index", None, "var/_index is missing"),
        ("obs/group/codes", changed(LABELS, 4, 3), "obs/group has the code 3 in row 4, but 3"),
        ("obs/group/codes", changed(LABELS, 4, -2), "obs/group has the code -2 in row 4"),
        ("obs/group/codes", LABELS / 2, "the codes of obs/group are not integers"),
        ("obs/group/codes", COUNTS, "obs/group/codes should have one axis"),
        ("obs/group/categories", None, "obs/group/categories is missing"),
        ("obs/group/categories", [7, 8, 7], "obs/group has a category twice"),
        ("uns/log1p/base", "two", "uns/log1p/base is not one number above 1"),
    ],
)
def test_parts_that_disagree(path, refusal, name, value, message):
    with h5py.File(path, "r+") as file:
        owner, _, attribute = name.partition("@")
        place, key = (file[owner].attrs, attribute) if attribute else (file, name)
        place.pop(key, None)
        if value is not None:
            place[key] = value
    assert refusal(hr.FormatError, path).startswith(message)


def test_a_damaged_length_is_not_read(path, refusal):
    with h5py.File(path, "r+") as file:
        file.create_dataset("obs/long", (2**30,), "i1", chunks=(100,))
    assert refusal(hr.FormatError, path, "long").startswith(f"obs/long claims {2**30} elements")


def test_chunks_that_do_not_fit_a_damaged_shape(path, refusal):
    with h5py.File(path, "r+") as file:
        file.create_dataset("obs/flat", data=np.arange(77), chunks=(77,))
    rest = bytes([1, 0, 0, 0, 0, 0]) + (77).to_bytes(8, "little")  # after the version and the rank
    contents = path.read_bytes()
    assert contents.count(b"\1\1" + rest) == 1
    path.write_bytes(contents.replace(b"\1\1" + rest, b"\1\0" + rest))
    assert refusal(hr.FormatError, path, "flat").startswith("obs/flat: ")


def test_a_file_without_x(path, refusal):
    whole = hr.ranksum_h5ad(path, "group")
    with h5py.File(path, "r+") as file:
        del file["X"]
    assert refusal(hr.NotFoundError, path) == "there is no X; the layers: 'dense'"
    assert_same(hr.ranksum_h5ad(path, "group", layer="dense"), whole)
    with h5py.File(path, "r+") as file:
        del file["obs"]
    assert "not AnnData" in refusal(hr.FormatError, path)
    with h5py.File(path, "r+") as file:
        file.create_group("mod/rna")
    assert refusal(hr.FormatError, path) == (
        "this is MuData, not AnnData: save one of its modalities as .h5ad: 'rna'"
    )


def test_files_that_are_not_whole_or_not_hdf5(path, refusal):
    contents = path.read_bytes()
    for kept in (len(contents) - 1, len(contents) // 2):
        path.write_bytes(contents[:kept])
        assert "truncated" in refusal(hr.FormatError, path)
    path.write_text("cell,gene,count\n" * 99)
    assert "not an HDF5 file" in refusal(hr.FormatError, path)
    (store := path.with_name("cells.zarr")).mkdir()
    (store / ".zgroup").write_text('{"zarr_format": 2}')
    assert "Zarr" in refusal(hr.Error, store)


@pytest.mark.parametrize("limit", [None, TIGHT])
@pytest.mark.parametrize("name", ["X/data", "X/indices"])
def test_a_corrupt_chunk(tmp_path, refusal, device, name, limit):
    x, labels = counts(cells=520, genes=48)
    storage = {"chunks": (900,), "compression": "gzip"}
    path = write_h5ad(tmp_path / "x.h5ad", FORMS["csr"](x), labels, **storage)
    with h5py.File(path) as file:
        chunk = file[name].id.get_chunk_info(14)
    contents = bytearray(path.read_bytes())
    contents[chunk.byte_offset + chunk.size - 2] ^= 1
    path.write_bytes(contents)
    assert name in refusal(hr.FormatError, path, device=device, memory_limit=limit)


@pytest.mark.parametrize("name", ["X", "X/data", "obs/group", "var", "uns"])
def test_other_files_are_read_only_if_asked_for(path, refusal, name):
    whole = hr.ranksum_h5ad(path, "group")
    (other := path.with_name("other.h5ad")).write_bytes(path.read_bytes())
    with h5py.File(path, "r+") as file:
        del file[name]
        file[name] = h5py.ExternalLink(str(other), name)
    assert "link into another file" in refusal(hr.UnsupportedError, path)
    assert_same(hr.ranksum_h5ad(path, "group", follow_external=True), whole)


def test_labels_kept_in_another_file(path, refusal):
    (other := path.with_name("labels.bin")).write_bytes(LABELS.tobytes())
    with h5py.File(path, "r+") as file:
        file.create_dataset("obs/far", LABELS.shape, LABELS.dtype, external=str(other))
    assert refusal(hr.UnsupportedError, path, "far").startswith("obs/far: ")
    assert hr.ranksum_h5ad(path, "far", follow_external=True).groups.tolist() == [0, 1, 2]
