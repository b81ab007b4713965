"""The commands that start the peers. Those that need more than the test extra are optional."""

import subprocess
import sys
from functools import cache
from importlib.util import find_spec
from os import pathsep
from pathlib import Path

from platformdirs import user_cache_path

from stream_nb.broker.runtime import KAFKA_VERSION, download, find_java

QUIX = ("quixstreams==3.28.1", "river==0.27.0", "msgspec")
_PEERS = ("-m", "benchmarks.peers")


class Missing(Exception):
    """Says what a peer needs and this machine lacks."""


def program(loop, model):
    if model == "vowpal" and not find_spec("vowpalwabbit"):
        raise Missing("it needs `.venv/bin/pip install -r benchmarks/requirements.txt`")
    if loop == "streams":
        return _kafka_streams()
    return (_python_with_quix() if loop == "quix" else sys.executable, *_PEERS)


@cache
def _kafka_streams():
    """Java compiles the one source file as it starts."""
    java = find_java()
    if b"jdk.compiler" not in subprocess.run([java, "--list-modules"], capture_output=True).stdout:
        raise Missing(f"it needs a JDK, and {java} has no compiler")
    repository = user_cache_path("stream-nb", ensure_exists=True) / "maven"
    try:
        jars = download(repository, f"org.apache.kafka:kafka-streams:{KAFKA_VERSION}")
    except (OSError, RuntimeError, SyntaxError) as error:
        raise Missing(f"its jars could not be downloaded ({error})") from None
    source = Path(__file__).with_name("peers") / "Scorer.java"
    return java, "-Xmx1g", "-XX:+UseParallelGC", "-cp", pathsep.join(map(str, jars)), str(source)


@cache
def _python_with_quix():
    """Quix Streams pins other versions than ours, so it gets an environment of its own."""
    python = Path(sys.prefix, "quix", "bin", "python")
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", python.parents[1]], check=True)
    install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", *QUIX]
    if subprocess.run([python, *install]).returncode:
        raise Missing("pip could not install it")
    return str(python)
