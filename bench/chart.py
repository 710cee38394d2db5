"""Draw docs/speed.svg from the tables of docs/speed.md that set Headrace beside a peer."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).resolve().parents[1] / "docs"
RATIO = "times as fast"


def tables(page: str) -> Iterator[list[dict[str, str]]]:
    for is_table, lines in groupby(page.splitlines(), lambda line: line.startswith("|")):
        if is_table:
            names, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
            yield [dict(zip(names, row, strict=True)) for row in rows]


def main() -> None:
    page = (DOCS / "speed.md").read_text().replace("`", "")
    rows = [row for table in tables(page) for row in table if RATIO in row]
    ratios = [float(row[RATIO]) for row in rows]

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "speed", "font.size": 9}
    figure, axes = pyplot.subplots(figsize=(8.5, 0.8 + 0.23 * len(rows)), layout="constrained")
    places = range(len(rows))
    bars = axes.barh(places, [ratio - 1 for ratio in ratios], left=1, color="#2a6f97")
    axes.bar_label(
        bars, [f"{row[RATIO]} \N{MULTIPLICATION SIGN} {row['peer']}" for row in rows], padding=3
    )
    axes.set_yticks(places, [row["job"] for row in rows])
    axes.set(xscale="log", xlim=(min(1, *ratios), 4 * max(ratios)), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel(f"{RATIO} as the peer")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
