"""Starts the headrace command, a program inside the package. This module stands outside the
package, so that the command does not wait for NumPy to be imported."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "headrace", "headrace")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which exec would pass on
    os.execv(program, [program, *sys.argv[1:]])
