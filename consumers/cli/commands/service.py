"""`trainer`, `scorer` and `joiner` each run their step in the commit loop."""

import gc
import os
import signal
from argparse import Namespace

from stream_nb.service.pinning import Pin

from ...joiner import Joiner
from ...runtime.health import serve_health
from ...runtime.listening import listen
from ...runtime.loop import CommitLoop
from ...runtime.session import Options
from ...runtime.step import Step
from ...runtime.watchdog import Watchdog
from ...scorer import Scorer
from ...trainer import Trainer
from . import settings_from

_STEPS: dict[str, type[Step]] = {"trainer": Trainer, "scorer": Scorer, "joiner": Joiner}


def run(args: Namespace) -> int:
    options = Options(
        until_idle=args.until_idle,
        start=args.start,
        accept_lost_input=args.accept_lost_input,
        accept_copied_topics=args.accept_copied_topics,
        with_gauges=bool(args.metrics_port),
    )
    settings = settings_from(args)
    kind = _STEPS[args.command]
    if kind is Scorer and args.model:
        pin = Pin.load(args.model)  # once, so that a restore does not pick up a changed file
        kind, settings = Scorer.pinned_to(pin), pin.applied_to(settings)
    loop = CommitLoop(kind, settings, options)
    if args.metrics_port:
        listener = listen(args.metrics_host, args.metrics_port, "--metrics-port")
        patience = 3 * settings.kafka.transaction_timeout + 30  # above the longest bounded wait
        serve_health(listener, loop.metrics.registry, loop.progress, patience)

    watchdog = Watchdog()

    def stop(*_: object) -> None:
        if not loop.has_connected:  # there is nothing to commit, and Kafka may never answer
            os._exit(0)
        watchdog.hurry()
        options.stop.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a second Ctrl-C does not wait

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    # Batches make many objects and no cycles, so the collector would search them in vain.
    gc.set_threshold(100_000)
    with watchdog:
        loop.run()
    return 0
