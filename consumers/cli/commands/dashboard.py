"""`dashboard` serves the live page and its API."""

import logging
import shlex
import threading
from argparse import Namespace
from ipaddress import ip_address

from ...dashboard.api import HEADERS, create_app
from ...dashboard.live import Live
from ...runtime.listening import listen
from ...web.server import create_server
from . import UsageError, settings_from

log = logging.getLogger(__name__)


def run(args: Namespace) -> int:
    settings, host = settings_from(args), ip_address(args.host)
    token = settings.dashboard.secret()
    if not (host.is_loopback or token):
        raise UsageError(
            f"Other machines can reach {host}, so the page needs a token. "
            "Set STREAM_NB_DASHBOARD__TOKEN, or [dashboard] token_file."
        )
    name = f"[{host}]" if host.version == 6 else str(host)
    # On loopback, another site could reach us by pointing its own name here.
    hosts = ["localhost", name, str(host)] if host.is_loopback else ["*"]
    live = Live(settings, _flags(args))
    server = create_server(create_app(live, token, hosts), HEADERS.items())
    with listen(args.host, args.port, "--port") as listener:
        threading.Thread(target=live.follow, daemon=True).start()
        log.info("The page is at http://%s:%d/", name, args.port)
        server.run([listener])  # after a signal it shuts down, and raises that signal again
    return 0


def _flags(args: Namespace) -> str:
    """Return the flags of this command that another command needs to find the same service."""
    given = {"config": args.config, "name": args.name, "bootstrap-servers": args.bootstrap_servers}
    return "".join(f" --{flag} {shlex.quote(value)}" for flag, value in given.items() if value)
