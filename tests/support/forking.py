"""Real processes that start at once, forked from a server that has done the imports.

Importing takes most of a short command's time, and the tests run hundreds of them.
"""

import multiprocessing
import os
import signal
import subprocess
import sys
from importlib import import_module

_CONTEXT = multiprocessing.get_context("forkserver")
_COMMANDS = (
    "dashboard",
    "evaluate",
    "init",
    "predict",
    "replay",
    "serve",
    "service",
    "status",
    "verify",
)
_CONTEXT.set_forkserver_preload(
    [
        *(f"stream_nb_consumers.cli.commands.{name}" for name in _COMMANDS),
        *("river.drift", "tests.faults.saboteur", __name__),
    ]
)


class Forked:
    """As much of `Popen` as the tests use. `streams` are the paths of stdin, stdout and stderr."""

    def __init__(self, module, args, streams, cwd, env):
        self.args = [module, *args]
        self._process = _CONTEXT.Process(target=_run, args=(module, args, streams, cwd, env))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)


def _run(module, args, streams, cwd, env):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    sys.stdin = open(0)  # noqa: SIM115
    sys.exit(import_module(module).main(args))
