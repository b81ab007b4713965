"""Child processes that do not outlive their parent."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

# The watchdog stops the child when its own stdin closes. That happens however the parent dies,
# even by `kill -9`.
_WATCHDOG = "import os, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), 15)"


@contextmanager
def child(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Run a process until the block ends. Ctrl-C does not reach it, so we choose when it stops."""
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True, **options)
    watchdog = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _WATCHDOG, str(process.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        try:
            process.terminate()
            process.wait(30)
        except subprocess.TimeoutExpired:
            pass
        finally:
            process.kill()
            process.wait()
            watchdog.kill()
            watchdog.communicate()
