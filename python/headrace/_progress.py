"""A progress bar on stderr."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_QUIET_SECONDS = 1.0  # shorter work needs no bar, and gives no good estimate
_SECONDS_BETWEEN = 0.2
_BAR_WIDTH = 30


@contextmanager
def progress_bar(is_wanted: bool | None) -> Iterator[Callable[[float], None] | None]:
    """Gives what to call with the share that is done, if a bar is wanted, as it is by default in a
    terminal or notebook. The bar is wiped at the end."""
    if is_wanted is None:
        is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
        is_wanted = is_notebook or (sys.stderr is not None and sys.stderr.isatty())
    start = time.monotonic()
    due = start + _QUIET_SECONDS
    width = 0

    def show(share: float) -> None:
        nonlocal due, width
        if (now := time.monotonic()) < due or share <= 0:
            return
        due = now + _SECONDS_BETWEEN
        minutes, seconds = divmod(round((now - start) * (1 - share) / share), 60)
        bar = "#" * int(share * _BAR_WIDTH)
        line = f"[{bar:{_BAR_WIDTH}}] {share:4.0%}, {minutes}:{seconds:02} left"
        width = max(width, len(line))
        print(f"\r{line:{width}}", end="", file=sys.stderr, flush=True)

    try:
        yield show if is_wanted else None
    finally:
        if width:
            print(f"\r{'':{width}}\r", end="", file=sys.stderr, flush=True)
