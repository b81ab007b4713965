"""`dashboard` serves the live page and its API."""

import logging
import shlex
import threading
from argparse import Namespace

from ...dashboard.api import HEADERS, create_app
from ...dashboard.live import Live
from ...runtime.listening import listen
from ...web.server import create_server
from . import settings_from
from .address import address_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings = settings_from(args)
    url, token, hosts = address_from(args, settings)
    live = Live(settings, _flags(args))
    server = create_server(create_app(live, token, hosts), HEADERS.items())
    with listen(args.host, args.port, "--port") as listener:
        threading.Thread(target=live.follow, daemon=True).start()
        log.info("The page is at %s", url)
        server.run([listener])  # after a signal it shuts down, and raises that signal again
    return 0


def _flags(args: Namespace) -> str:
    """Return the flags of this command that another command needs to find the same service."""
    given = {"config": args.config, "name": args.name, "bootstrap-servers": args.bootstrap_servers}
    return "".join(f" --{flag} {shlex.quote(value)}" for flag, value in given.items() if value)
