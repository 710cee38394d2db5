"""Print the medians of `headrace bench FILE...` on the GPU, as figures for run.py."""

import json
import subprocess
import sys


def main() -> None:
    command = [
        "headrace",
        "bench",
        "--json",
        "--device",
        "cuda",
        "--iterations",
        "9",
        *sys.argv[1:],
    ]
    shown = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for name, times in shown["seconds"].items():
        if isinstance(times, dict):
            note = "the bottleneck" if name == shown["bottleneck"] else ""
            print(f"{name} {1e3 * times['median']:.4f} ms {note}")


if __name__ == "__main__":
    main()
