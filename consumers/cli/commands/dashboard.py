"""`dashboard` serves the live page and its API."""

import logging
import threading
from argparse import Namespace

from ...dashboard.api import HEADERS, create_app
from ...dashboard.live import Live
from ...runtime.listening import listen
from ...web.server import create_server
from . import flags_of, settings_from
from .address import address_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    url, token, hosts = address_from(args, settings)
    live = Live(settings, flags_of(args))
    server = create_server(create_app(live, token, hosts), HEADERS.items())
    with listen(args.host, args.port, "--port") as listener:
        threading.Thread(target=live.follow, daemon=True).start()
        log.info("The page is at %s", url)
        server.run([listener])  # after a signal it shuts down, and raises that signal again
    return 0
