"""`serve` answers calls with predictions, and records them."""

import gc
import logging
import os
import threading
from argparse import Namespace

from stream_nb.common.errors import KafkaTrouble, StreamNBError
from stream_nb.quality.input_drift import InputWatch
from stream_nb.service.pinning import Pin, PinnedStore

from ...predictor import Predictor
from ...runtime.listening import listen
from ...serve.api import create_app
from ...web.live_model import LiveModel
from ...web.server import create_server
from ...web.transforming import PATIENCE_SECONDS
from . import settings_from
from .address import address_from

log = logging.getLogger(__name__)
_DRIFT_REST = 500  # Calls wait while drift is measured, so under one in a hundred may meet that.


def run(args: Namespace) -> int:
    settings, pin = settings_from(args), Pin.load(args.model) if args.model else None
    url, token, hosts = address_from(args, settings)
    settings = pin.applied_to(settings) if pin else settings
    live = LiveModel(settings, PinnedStore(pin.model, settings) if pin else None)
    app = create_app(live, Predictor(settings, pin, InputWatch(_DRIFT_REST)), token, hosts)
    server = create_server(app, grace=PATIENCE_SECONDS + 2)

    def stop_if_misconfigured(error: Exception) -> None:
        is_final = isinstance(error, StreamNBError) and not isinstance(error, KafkaTrouble)
        if is_final and not live.has_loaded:  # No call was answered, so none is cut off.
            log.error("%s", error)
            os._exit(1)

    gc.set_threshold(100_000)  # Calls make many objects and few cycles.
    with listen(args.host, args.port, "--port") as listener:
        if not pin:
            threading.Thread(target=live.follow, args=[stop_if_misconfigured], daemon=True).start()
        log.info("Send events to %spredict", url)
        server.run([listener])  # After a signal it shuts down, and raises that signal again.
    return 0
