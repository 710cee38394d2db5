"""Watching and interrupting a process, whatever else it is doing at the time."""

import gc
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path


def settled_descriptor_count():
    """To compare a later count with: what earlier tests left as garbage is closed first."""
    gc.collect()
    return len(os.listdir("/proc/self/fd"))


def open_files(folder, process="self"):
    """Those within `folder`, removed ones too."""
    targets = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(FileNotFoundError):  # closed since it was listed
            targets.append(os.readlink(link))
    return [target for target in targets if target.startswith(f"{folder}/")]


@contextmanager
def alarm(seconds, handler=signal.default_int_handler, *, repeats=False):
    """Enter it within pytest.raises, or an early KeyboardInterrupt would end the whole run."""
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds if repeats else 0)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
