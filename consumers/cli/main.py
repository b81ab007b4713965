"""The entry point: parse, run one command, and turn expected failures into a sentence."""

import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from .arguments import build_parser

log = logging.getLogger(__name__)

_SERVICES = ("trainer", "scorer", "joiner")
_STOPS = (signal.SIGTERM, signal.SIGINT)


def _leave(*_: object) -> None:
    """End a server that has no work to finish. An import could swallow or garble an exception."""
    os._exit(0)


def main(argv: Sequence[str] | None = None) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOPS)  # until the command says what they mean
    try:
        args = build_parser().parse_args(argv)
        is_server = args.command in (*_SERVICES, "dashboard", "serve")
        for stop in _STOPS:  # a shell's `&` leaves SIGINT ignored
            signal.signal(stop, _leave if is_server else signal.default_int_handler)
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOPS)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on small matrices, more threads only spin
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")

    gc.disable()  # imports leave no garbage, and looking for it takes a fifth of their time
    from stream_nb.common.errors import StreamNBError

    from .commands import UsageError
    from .terminal import configure_logs

    service = args.command in _SERVICES
    configure_logs(args.command, getattr(args, "log_format", None))
    try:
        command = import_module(f".commands.{'service' if service else args.command}", __package__)
        gc.freeze()
        gc.enable()
        status: int = command.run(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `stream-nb watch | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (StreamNBError, OSError) as error:
        log.error("%s", error)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        log.error("Interrupted.")
        return 1
    return status
