"""The record of the public interface: recorded/PART.txt holds one fact a line, and a release must
keep every one. As a program (`make record`), this adds the facts that are new and drops none."""

import sys
import tempfile
from pathlib import Path

import facts_c
import facts_command
import facts_python
import headrace as hr

FOLDER = Path(__file__).with_name("recorded")

# Each takes an empty folder to work in.
PARTS = {
    "c": facts_c.facts,
    "python": facts_python.facts,
    "flags": facts_command.flags,
    "json": facts_command.json_fields,
    "json_gpu": facts_command.gpu_json_fields,
}


def can_observe(part):
    return part != "json_gpu" or len(hr.devices()) > 1


def recorded(part):
    return set((FOLDER / f"{part}.txt").read_text().splitlines())


def main():
    lost = []
    for part in filter(can_observe, PARTS):
        with tempfile.TemporaryDirectory() as folder:
            before, now = recorded(part), set(PARTS[part](Path(folder)))
        (FOLDER / f"{part}.txt").write_text("".join(f"{fact}\n" for fact in sorted(before | now)))
        print(f"{part}: {len(now - before)} added to {len(before)}")
        lost += sorted(before - now)
    if unseen := facts_command.keys_outside(recorded("json") | recorded("json_gpu")):
        print("No run in facts_command.py prints these JSON keys:", *unseen)
    if lost:
        sys.exit("\n  ".join(["Lost or changed, and still in the record:", *lost]))


if __name__ == "__main__":
    main()
