"""A user's working folder, in which stream-nb runs as real processes."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from importlib.util import find_spec
from pathlib import Path

from tests.support import eventually
from tests.support.forking import Forked
from tests.support.kafka import PlainKafka

PROGRAM = str(Path(sys.executable).with_name("stream-nb"))
QUICK_BROKER = {"log.cleaner.backoff.ms": 200, "log.initial.task.delay.ms": 0}
PASSENGER_SCHEMA = """
label = "survived"
calibrate = false
[attributes]
class = "category"
age = "category"
sex = "category"
"""
COLOUR_SCHEMA = """
label = "y"
calibrate = false
classes = ["A", "B"]
[attributes]
colour = "category"
"""
MODEL_F = [{"colour": c, "y": y} for c, y in zip(("red", "red", "blue", "blue"), "AAAB")]
"""P(A) = 3/4 and P(A | red) = 27/32."""


class Service:
    def __init__(self, process, log_file):
        self.process, self._log_file = process, log_file

    @property
    def log(self):
        return self._log_file.read_text()

    def wait_for(self, text, times=1):
        def said():
            alive = self.process.poll() is None
            assert alive or self.log.count(text) >= times, self.log
            return self.log.count(text) >= times

        eventually(said, pause=0.02)
        return self

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.wait()

    def wait(self):
        status = self.process.wait(60)
        assert "Traceback" not in self.log, self.log
        return status


class Project:
    forking = False
    """Whether commands start by `Forked`, and not as the installed program."""
    program = None
    """Another installation's command, to run in place of ours."""

    def __init__(self, folder, address):
        self.folder, self.address = folder, address
        self.name = f"t{uuid.uuid4().hex[:10]}"
        self.kafka = address and PlainKafka(address)
        self.env = {"STREAM_NB_NAME": self.name, "STREAM_NB_BOOTSTRAP_SERVERS": address or ""}
        self.services = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill_services()
        for service in self.services:
            print(*service.process.args[1:], service.log[-3000:], sep="\n")  # shown on failure

    def kill_services(self):
        for service in self.services:
            service.process.kill()
            service.process.wait()

    def configure(self, text):
        return self.write("stream-nb.toml", text)

    def set_kafka(self, **settings):
        self.env |= {f"STREAM_NB_KAFKA__{key.upper()}": str(v) for key, v in settings.items()}

    def write(self, name, content):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def topic(self, role):
        return f"{self.name}.{role}"

    def run(self, *args, status=0, stdin=None):
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "err")]
            streams[0].write_text(stdin or "")
            process = self._launch(args, streams)
            try:
                ended = process.wait(60)
            finally:
                process.kill()
            done = subprocess.CompletedProcess(args, ended, *(s.read_text() for s in streams[1:]))
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self.run(*args, "--json", **options).stdout)

    def start(self, *args, program=None, module=None):
        log_file = self.folder / f"service-{len(self.services)}.log"
        process = self._launch(args, [Path(os.devnull), log_file, log_file], program, module)
        self.services.append(Service(process, log_file))
        return self.services[-1]

    def send(self, role, events, **record):
        if not self.kafka.partitions(self.topic(role)):
            self.kafka.create(self.topic(role), 3, retention_ms=-1)
        self.kafka.send(self.topic(role), events, **record)

    def train(self, events=(), **record):
        self.send("labeled", events, **record)
        return self.run("trainer", "--until-idle")

    def score(self, events=(), *flags, **record):
        self.send("unlabeled", events, **record)
        self.run("scorer", "--until-idle", *flags)
        return self.predictions()

    def predictions(self, at_least=0):
        def enough():
            found = self.kafka.values(self.topic("predictions"))
            return len(found) >= at_least and [found]

        return eventually(enough)[0]

    def dead_letters(self):
        return self.kafka.read(self.topic("dead-letters"))

    def _launch(self, args, streams, program=None, module=None):
        args, (given, output, errors) = list(map(str, args)), streams
        for path in (output, errors):
            path.write_bytes(b"")
        program = program or self.program
        if self.forking and not program:
            return Forked(module or "stream_nb_consumers.cli.main", args, streams, **self._place())
        program = program or ((sys.executable, find_spec(module).origin) if module else (PROGRAM,))
        with given.open() as stdin, output.open("a") as stdout, errors.open("a") as stderr:
            return subprocess.Popen(
                [*program, *args], stdin=stdin, stdout=stdout, stderr=stderr, **self._place()
            )

    def _place(self):
        return {"cwd": self.folder, "env": os.environ | self.env}
