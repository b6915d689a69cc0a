"""The `shardwright` command."""

import signal
import sys

from ._native import run_command


def main() -> int:
    # Python's handler only sets a flag, which nothing would read while the command runs.
    # SIGPIPE stays ignored, as it is in the Rust program: a closed pipe is a failed write.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["shardwright", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
