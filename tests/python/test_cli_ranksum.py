"""headrace ranksum, against anndata and SciPy."""

import csv
import io
import json
import os
import pty
import re
import resource
import signal
import subprocess
import unicodedata

import numpy as np
import pytest

from h5ad_files import write_h5ad

anndata = pytest.importorskip("anndata")
h5py = pytest.importorskip("h5py")
pd = pytest.importorskip("pandas")
sparse = pytest.importorskip("scipy.sparse")
stats = pytest.importorskip("scipy.stats")

DEFAULT_COLUMNS = ["u", "z", "p", "p_adjusted", "log2_fold_change"]
READING = {
    "dtype": dict.fromkeys(["group", "gene", "gene_id"], str),
    "keep_default_na": False,
    "na_values": {name: ["NaN"] for name in DEFAULT_COLUMNS},
}
if np.lib.NumpyVersion(pd.__version__) < "3.1.0":
    READING["float_precision"] = "round_trip"
GROUPS = ["B", "T, naive", "NK", "lone"]
AWKWARD = ['a "b"', "a,b", "a\tb", "a\nb", " a ", "é;ß", "細胞", "5'end", "#1", "NA", "007", "a\\"]
FORMULAS = ["=1+1", "+a", "-b,c", "@d"]


def save(path, values, groups, genes=None):
    genes = genes or [f"g{gene}" for gene in range(values.shape[1])]
    obs = pd.DataFrame({"kind": pd.Categorical(groups, list(dict.fromkeys(groups)))})
    obs.index = obs.index.astype(str)
    anndata.AnnData(values, obs, pd.DataFrame(index=genes)).write_h5ad(path)
    return path


@pytest.fixture(scope="module")
def adata():
    """Scaled values in X, logs to base 2 in a wider raw, and counts in a layer."""
    rng = np.random.default_rng(0)
    kind = rng.choice([*GROUPS[:3], None], 90)
    kind[0] = "lone"
    counts = rng.poisson(
        rng.uniform(0.5, 3, 16) * (1 + 2 * np.outer(kind == "B", np.arange(16) < 4))
    )
    obs = {
        "kind": pd.Categorical(kind, [*GROUPS, "unused"]),
        "dose": rng.choice([0.5, 1.0, 10.0], 90),
        "alive": rng.random(90) < 0.8,
    }
    symbols = pd.Categorical([f"S{gene // 2}" if gene else None for gene in range(16)])
    whole = anndata.AnnData(
        sparse.csr_matrix(np.log2(1 + counts, dtype="f4")),
        pd.DataFrame(obs, [f"c{cell}" for cell in range(90)]),
        pd.DataFrame({"symbol": symbols}, [f"g{gene}" for gene in range(16)]),
        {"log1p": {"base": 2}},
    )
    whole.raw = whole.copy()
    part = whole[:, :12].copy()
    part.X = rng.normal(1, 1, part.shape)
    part.layers["counts"] = sparse.csc_matrix(counts[:, :12].astype("f4"))
    return part


@pytest.fixture(scope="module")
def cells(adata, tmp_path_factory):
    path = tmp_path_factory.mktemp("cells") / "cells.h5ad"
    adata.write_h5ad(path, compression="gzip")
    return path


@pytest.fixture
def table(cli, tmp_path):
    """Runs the command with -o, and returns the table and the messages."""

    def run(path, *arguments, groupby="kind", suffix="csv"):
        output = tmp_path / f"markers.{suffix}"
        result = cli("ranksum", path, "--groupby", groupby, "-o", output, *arguments)
        assert result.stdout == ""
        return pd.read_csv(output, sep="," if suffix == "csv" else "\t", **READING), result.stderr

    return run


def expected_rows(x, own, other, *, undo=lambda mean: 2**mean - 1, pseudocount=1e-9, **options):
    options = {"use_continuity": False, "method": "asymptotic", **options}
    u, p = stats.mannwhitneyu(x[own], x[other], **options)
    fold = (undo(x[own].mean(0)) + pseudocount) / (undo(x[other].mean(0)) + pseudocount)
    with np.errstate(invalid="ignore"):
        rows = {"u": u, "p": p, "log2_fold_change": np.log2(fold)}
    return rows | {"p_adjusted": stats.false_discovery_control(p)}


def assert_rows(frame, group, expected, genes=None):
    genes = [f"g{gene}" for gene in range(len(expected["u"]))] if genes is None else genes
    rows = frame[frame.group == group].set_index("gene")
    assert sorted(rows.index) == sorted(genes)
    assert np.array_equal(rows.u[genes], expected["u"])
    for name, values in expected.items():
        np.testing.assert_allclose(rows[name][genes], values, rtol=1e-9, atol=1e-300, err_msg=name)


def dense(matrix):
    return (matrix.toarray() if sparse.issparse(matrix) else matrix).astype("f8")


def test_each_group_against_the_rest(table, cells, adata, device):
    frame, messages = table(cells, "--device", device)
    assert messages.startswith("headrace: testing raw/X")
    assert messages.count("\n") == 1
    assert list(frame) == ["group", "gene", *DEFAULT_COLUMNS]
    assert list(frame.group) == list(np.repeat(GROUPS, 16))
    for group in GROUPS:
        own = adata.obs.kind.to_numpy() == group
        assert_rows(frame, group, expected_rows(dense(adata.raw.X), own, ~own))
        assert frame.z[frame.group == group].is_monotonic_decreasing
    np.testing.assert_allclose(2 * stats.norm.sf(frame.z.abs()), frame.p, rtol=1e-10)


@pytest.mark.parametrize(
    ("flags", "matrix", "options"),
    [
        ("--no-use-raw", "X", {}),
        ("--use-raw --continuity", "raw/X", {"use_continuity": True}),
        ("--alternative less --pseudocount 1", "raw/X", {"alternative": "less", "pseudocount": 1}),
        (
            "--alternative greater --log-base e",
            "raw/X",
            {"alternative": "greater", "undo": np.expm1},
        ),
        ("--layer counts --log-base none", "layers/counts", {"undo": np.positive}),
        ("--memory-limit 1G --threads 1 --temp-dir .", "raw/X", {}),
    ],
)
def test_options_against_a_reference(table, cells, adata, flags, matrix, options):
    frame, messages = table(cells, "--reference", "T, naive", *flags.split())
    assert re.fullmatch(f"headrace: testing {matrix}[: ].*\n", messages)
    assert list(frame.group.unique()) == ["B", "NK", "lone"]
    x = {"X": adata.X, "raw/X": adata.raw.X, "layers/counts": adata.layers["counts"]}[matrix]
    kind = adata.obs.kind.to_numpy()
    assert_rows(frame, "B", expected_rows(dense(x), kind == "B", kind == "T, naive", **options))


def test_more_outputs_and_scanpys_statistic(table, cells, adata):
    flags = "--outputs all --no-tie-correct --correction bonferroni --no-mean-in-log-space"
    frame, _ = table(cells, *flags.split(), "--reference=rest", suffix="tsv")
    x, own = dense(adata.raw.X), adata.obs.kind.to_numpy() == "B"
    z, p = stats.ranksums(x[own], x[~own])
    expected = expected_rows(2**x - 1, own, ~own, undo=np.positive)
    expected |= {"z": z, "p": p, "p_adjusted": np.minimum(16 * p, 1), "neg_log10_p": -np.log10(p)}
    expected["auc"] = expected["u"] / own.sum() / (~own).sum()
    for suffix, side in (("", x[own]), ("_other", x[~own])):
        expected |= {f"mean{suffix}": (2**side - 1).mean(0), f"share{suffix}": (side != 0).mean(0)}
    assert set(frame) == {"group", "gene", *expected}
    assert_rows(frame, "B", expected)


def test_choosing_groups_and_cells(table, cells, adata):
    where = ["--where=dose=1, 10", "--where=alive=true", "--where=dose=1.0"]
    frame, _ = table(cells, "--groups", "NK, B", "--groups", "T, naive", *where)
    assert list(frame.group.unique()) == ["NK", "B", "T, naive"]
    kept, own = ((adata.obs.dose > 0.5) & adata.obs.alive).to_numpy(), adata.obs.kind == "NK"
    assert_rows(frame, "NK", expected_rows(dense(adata.raw.X), kept & own, kept & ~own))


def test_scanpys_words_for_the_defaults(table, cells, tmp_path):
    frame, _ = table(cells, "--groups=all", "--reference=rest", "--top=1")
    assert list(frame.group) == GROUPS
    path = save(tmp_path / "named.h5ad", np.eye(3) / 2, ["some", "all", "none"])
    assert list(table(path, "--groups=all", "--top=1")[0].group) == ["all"]


def test_plain_text_is_in_scanpys_order(table, tmp_path):
    names = [f"{chr(code)}{end}" for code in [*range(65, 123), *range(160, 384)] for end in "az"]
    names = [name for name in names if name[0].isalpha()] + ["é10", "é9", "eω", "ω"]
    path = write_h5ad(tmp_path / "text.h5ad", np.eye(len(names), 1) / 2, names)
    frame, _ = table(path, groupby="group")
    assert list(frame.group) == pytest.importorskip("natsort").natsorted(names)


def test_a_group_of_every_cell_gets_a_warning(table, cells):
    frame, messages = table(cells, "--where=kind=B")
    assert "warning: every cell is in 'B'" in messages
    assert set(frame.p) == {1}


def test_results_beyond_the_memory_are_refused(cli, tmp_path):
    """These would take 8 TB."""
    path = write_h5ad(
        tmp_path / "wide.h5ad",
        sparse.csr_matrix((300_000, 300_000)),
        np.arange(300_000),
        generation=4,
    )
    flags = "--groupby=group", "--outputs=all", "-o", tmp_path / "out.csv"
    assert "do not fit the memory; --top" in cli("ranksum", path, *flags, status=2).stderr
    assert list(tmp_path.iterdir()) == [path]


def test_choosing_rows_and_columns(table, cells):
    whole, _ = table(cells)
    part, _ = table(cells, "--top=3", "--max-p-adjusted=0.01", "--outputs=auc,z")
    wanted = whole.groupby("group").head(3).query("p_adjusted <= 0.01")
    assert 0 < len(wanted) < 12
    assert list(part) == ["group", "gene", "z", "auc"]
    assert (
        part.iloc[:, :3].to_numpy().tolist() == wanted[["group", "gene", "z"]].to_numpy().tolist()
    )

    named, _ = table(cells, "--gene-symbols=symbol", "--top=99999999999")
    assert list(named.gene_id) == list(whole.gene)
    assert list(named.gene) == [f"S{int(g[1:]) // 2}" if g != "g0" else g for g in whole.gene]


def test_counts_are_normalized_or_warned_of(table, cells, adata):
    assert "looks like raw counts" in table(cells, "--layer=counts")[1]
    assert "does not look like raw counts" in table(cells, "--normalize")[1]
    frame, messages = table(cells, "--layer=counts", "--normalize", "--groups=B")
    assert "warning" not in messages
    counts, own = adata.layers["counts"].toarray(), adata.obs.kind.to_numpy() == "B"
    x = np.log1p(counts / (counts.sum(1, keepdims=True) / np.float32(1e4)))
    expected = expected_rows(dense(x), own, ~own, undo=np.expm1)
    fold = expected.pop("log2_fold_change")
    assert_rows(frame, "B", expected)
    np.testing.assert_allclose(
        frame.log2_fold_change, fold[frame.gene.str[1:].astype(int)], 0, 1e-5
    )


def test_nan_genes_get_one_warning(table, tmp_path):
    x = np.random.default_rng(0).random((8, 3))
    x[2, 1] = np.nan
    frame, messages = table(save(tmp_path / "nan.h5ad", x, list("aaaabbbb")))
    assert re.findall(r"warning: (.*) hold NaN.*: (.*)", messages) == [("1 of 3 genes", "'g1'")]
    assert frame[DEFAULT_COLUMNS].isna().sum(axis=1).tolist() == [0, 0, 5] * 2


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    names = [*AWKWARD, *FORMULAS, "\x1b[2J\u202e"]
    x = np.random.default_rng(0).random((2 * len(names), len(names)))
    return save(tmp_path_factory.mktemp("names") / "names.h5ad", x, 2 * names, names), names


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_names_read_back(table, awkward, suffix):
    path, names = awkward
    frame, messages = table(path, "--verbatim-names", suffix=suffix)
    assert list(frame.group.unique()) == names
    assert sorted(frame.gene) == sorted(names * len(names))
    assert "formulas" not in messages
    assert re.findall("as missing.*: (.*)", messages) == ["'NA', 'NA'"]

    guarded, messages = table(path, suffix=suffix)
    assert messages.count("formulas") == 1
    assert guarded.equals(frame.replace({name: f"'{name}" for name in FORMULAS}))


def test_a_name_that_is_not_utf8(table, tmp_path):
    path = save(tmp_path / "latin.h5ad", np.eye(2) / 2, ["a", "b"])
    with h5py.File(path, "r+") as file:
        del file["var/_index"]
        file["var/_index"] = np.array(["café".encode("latin-1"), "café".encode()])
    assert set(table(path)[0].gene) == {"caf\ufffd", "café"}


def test_the_summary_is_aligned_and_harmless(cli, awkward):
    path, names = awkward
    shown = cli("ranksum", path, "--groupby=kind", "--top=99", encoding="utf-8").stdout
    assert not [c for c in shown.replace("\n", "") if unicodedata.category(c) in ("Cc", "Cf")]
    title, *lines = shown.split("\n\n")[names.index("細胞")].splitlines()
    assert title == f"細胞: 2 cells against {2 * len(names) - 2} of the rest"
    assert len(lines) == 1 + len(names)
    wide = [sum(unicodedata.east_asian_width(c) == "W" for c in line) for line in lines]
    assert len({len(line) + extra for line, extra in zip(lines, wide, strict=True)}) == 1


def test_summary_and_json_agree_with_the_table(cli, table, cells, adata, tmp_path):
    top = table(cells, "--reference=NK")[0].groupby("group").head(10)
    command = ["ranksum", cells, "--groupby=kind", "--reference=NK"]
    rows = re.findall(r"^(g\d+) +(\S+) +(\S+)", cli(*command).stdout, re.MULTILINE)
    assert rows == [(row.gene, f"{row.u:.1f}", f"{row.z:.2f}") for row in top.itertuples()]

    document = json.loads(cli(*command, "--json").stdout, parse_constant=pytest.fail)
    assert (document["matrix"], document["shape"], document["device"]) == ("raw/X", [90, 16], "cpu")
    assert document["options"].items() >= {"reference": "NK", "log_base": 2}.items()
    groups, sizes = document["groups"], adata.obs.kind.value_counts()
    assert [(g["size"], g["size_other"]) for g in groups] == [
        (sizes[name], sizes["NK"]) for name in top.group.unique()
    ]
    found = [{"group": group["group"], **gene} for group in groups for gene in group["genes"]]
    assert found == top.to_dict("records")

    document = json.loads(cli(*command, "--json", "-o", tmp_path / "out.csv").stdout)
    assert (document["rows"], document["warnings"], document["errors"]) == (48, [], [])


@pytest.fixture(scope="module")
def many_rows(tmp_path_factory):
    """Its table has a dozen blocks."""
    x = np.random.default_rng(0).random((200, 400))
    return save(tmp_path_factory.mktemp("many") / "many.h5ad", x, [*map(str, range(100))] * 2), x


def test_blocks_are_written_in_order(cli, many_rows, tmp_path):
    path, x = many_rows
    for threads in (1, 4):
        cli(
            "ranksum",
            path,
            "--groupby=kind",
            f"--threads={threads}",
            "-o",
            tmp_path / f"{threads}.csv",
        )
    text = (tmp_path / "4.csv").read_text()
    assert text == (tmp_path / "1.csv").read_text()
    rows = list(csv.reader(io.StringIO(text)))[1:]
    ranks = stats.rankdata(x, axis=0)
    assert [int(row[0]) for row in rows] == list(np.arange(100).repeat(400))
    u = ranks[:100] + ranks[100:] - 3
    assert all(float(row[2]) == u[int(row[0]), int(row[1][1:])] for row in rows)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--groupby=kin", "kind"),
        ("--layer=count", "counts"),
        ("--gene-symbols=name", "symbol"),
        ("--reference=nk", "no cell has 'nk' in kind; there are 'NK', 'B', 'T, naive', 'lone'\n"),
        ("--groups=B,unused", "no cell has 'unused'"),
        ("--groups=B --reference=B", "no group to test but the reference"),
        ("--where=kind=B --reference=NK", "that --where takes has 'NK' in kind; there are 'B'\n"),
        ("--where=dose=2", "there are '0.5', '1.0', '10.0'"),
        ("--where=dos=1", "dose"),
        ("--where=dose", "--where takes COLUMN=VALUE"),
        ("--alternative=up", "two-sided, greater or less"),
        ("--correction=bh", "--correction takes"),
        ("--outputs=z,score", "not 'score'"),
        ("--top=0", "--top takes"),
        ("--max-p-adjusted=5", "--max-p-adjusted takes"),
        ("--pseudocount=nan", "--pseudocount takes"),
        ("--log-base=1", "--log-base takes"),
        ("--normalize --log-base=2", "--normalize takes natural logs"),
        ("--layer=counts --use-raw", "different matrices"),
        ("--memory-limit=1", "limit"),
        ("second.h5ad", "one file"),
        ("-o cells.h5ad", ".csv or .tsv"),
    ],
)
def test_errors_leave_the_output_alone(cli, cells, tmp_path, flags, words):
    output = tmp_path / "out.csv"
    output.write_text("earlier results")
    result = cli("ranksum", cells, "--groupby=kind", "-o", output, *flags.split(), status=2)
    assert words in result.stderr
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "earlier results")


def test_an_output_that_cannot_be_written(cli, many_rows, tmp_path):
    command = ["ranksum", many_rows[0], "--groupby=kind", "-o"]
    messages = cli(*command, tmp_path / "absent" / "out.csv", status=2).stderr
    assert re.fullmatch("headrace: cannot write .*No such file or directory\n", messages)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20))

    output = tmp_path / "out.csv"
    output.write_text("earlier results")
    messages = cli(*command, output, status=2, preexec_fn=limit_file_size).stderr
    assert messages.count("File too large") == 1
    assert (list(tmp_path.iterdir()), output.read_text()) == ([output], "earlier results")


def test_a_batch_jobs_limits(cli, tmp_path):
    """The matrix takes 225 MB, nearly all of it in chunks that were never written."""
    path = write_h5ad(tmp_path / "x.h5ad", sparse.csr_matrix((7500, 7500)), np.arange(7500) % 2)
    with h5py.File(path, "r+") as file:
        del file["X"]
        file.create_dataset("X", (7500, 7500), "f4", chunks=(10, 7500))[::2500, 7] = 0.5
    command = "ranksum", path, "--groupby=group", "--threads=1", "--device=cpu", "--json"
    command += "--temp-dir", tmp_path

    def limit(kind, most):
        return lambda: resource.setrlimit(kind, (most, most))

    result = cli(*command, preexec_fn=limit(resource.RLIMIT_AS, 200_000_000))
    best = json.loads(result.stdout)["groups"][0]["genes"][0]
    assert (best["gene"], best["u"]) == ("g7", 3 * 3750 + 3747 * 3750 / 2)
    result = cli(
        *command, "--memory-limit=64M", status=2, preexec_fn=limit(resource.RLIMIT_FSIZE, 9)
    )
    assert "cannot write a temporary file" in result.stderr


def test_progress_and_ctrl_c(programs, tmp_path):
    """Unwritten chunks make a small file of a matrix that would take minutes."""
    path = save(tmp_path / "long.h5ad", sparse.csr_matrix((40_000, 40_000)), ["a", "b"] * 20_000)
    with h5py.File(path, "r+") as file:
        del file["X"]
        x = file.create_dataset("X", (40_000, 40_000), "f4", chunks=(400, 400), compression="gzip")
        x.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    screen, terminal = pty.openpty()
    command = [programs / "headrace", "ranksum", path, "--groupby=kind", "-o", tmp_path / "out.csv"]
    command += ["--device=cpu", "--threads=1", "--memory-limit=64M", "--temp-dir", tmp_path]
    with subprocess.Popen(
        command, stderr=terminal, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        os.close(terminal)
        shown = b""
        while b" left" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
    os.close(screen)
    assert re.search(rb"\rtesting \[[#.]{30}\] +\d+%, \d+:\d\d left", shown)
    assert process.returncode == -signal.SIGINT
    assert list(tmp_path.iterdir()) == [path]


def test_real_cells(table, corpus):
    path = corpus / "h5ad" / "pbmc68k_reduced.h5ad"
    frame, _ = table(path, groupby="bulk_labels")
    adata = anndata.read_h5ad(path)
    own = adata.obs.bulk_labels.to_numpy() == "CD19+ B"
    expected = expected_rows(dense(adata.raw.X), own, ~own, undo=np.expm1)
    assert_rows(frame, "CD19+ B", expected, list(adata.raw.var_names))
    assert "CD79A" in list(frame.gene[frame.group == "CD19+ B"][:3])
