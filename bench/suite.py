"""Running one measurement in a process of its own, and keeping the figures that it prints."""

import argparse
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from targets import Figure

HERE = Path(__file__).resolve().parent

Command = list[str | Path]


@dataclass
class Runner:
    args: argparse.Namespace
    has_gpu: bool = False
    figures: dict[str, Figure] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)
    start: float = field(default_factory=time.monotonic)

    def program(self, name: str) -> Path:
        return self.args.build / "bin" / f"bench-{name}"

    def say(self, line: str) -> None:
        print(f"{time.monotonic() - self.start:4.0f} s  {line}", flush=True)

    def fail(self, message: str) -> None:
        self.failures.append(message)
        self.say(f"FAILED {message}")

    def environment(self) -> dict[str, str]:
        def ahead_of(variable: str, folder: str) -> str:
            search = [str(self.args.build / folder), os.environ.get(variable)]
            return os.pathsep.join(filter(None, search))

        return os.environ | {
            "PYTHONPATH": ahead_of("PYTHONPATH", "python"),
            "PATH": ahead_of("PATH", "bin"),
            "PYTHONUNBUFFERED": "1",
            "OPENBLAS_NUM_THREADS": "1",  # idle ones would spin beside those that are being timed
        }

    def lines_of(self, group: str, command: Command, *, timed: bool = True) -> Iterator[str]:
        """What the command prints, as it comes, even if it goes on to fail."""
        start = time.monotonic()
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            try:
                process = subprocess.Popen(
                    command,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    env=self.environment(),
                    text=True,
                )
            except OSError as error:
                self.fail(f"{group}: {error}")
                return
            timer = threading.Timer(self.args.timeout, process.kill)
            timer.daemon = True
            if timed:
                timer.start()
            with process:
                yield from (line.rstrip() for line in process.stdout)
            timer.cancel()
            errors.seek(0)
            if process.returncode != 0:
                last_lines = " | ".join(errors.read().splitlines()[-4:])
                ending = f"exit {process.returncode} after {time.monotonic() - start:.0f} s"
                self.fail(f"{group}: {ending}: {last_lines}")

    def output_of(self, group: str, command: Command) -> str:
        return "\n".join(self.lines_of(group, command))

    def measure(self, group: str, command: Command, crc32: int | None = None) -> None:
        """Keeps the command's figures, unless the CRC-32 of its pixels should be another."""
        found, checksum = {}, None
        for line in self.lines_of(group, command):
            try:
                name, value, unit, *note = line.split()
                figure = Figure(float(value), unit, " ".join(note))
            except ValueError:
                self.say(f"{group}: {line}")
                continue
            if name == "crc32":
                checksum = figure.value
                continue
            if name != "gpu":
                name = f"{group}.{name.removeprefix(group.split('.')[0] + '.')}"
            if name not in self.figures:
                self.say(f"{name:44}{figure.value:10.3f} {figure.unit:4}{figure.note}")
            found[name] = figure
        if found and crc32 is not None and checksum != crc32:
            self.fail(f"{group}: the pixels are wrong or were not checked")
        else:
            self.figures |= found
