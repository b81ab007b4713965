"""The address of a server, from --host and --port, and the guards that it needs there."""

from argparse import Namespace
from ipaddress import ip_address
from typing import NamedTuple

from stream_nb.service.settings import Settings

from . import UsageError


class Address(NamedTuple):
    url: str
    token: str | None
    hosts: list[str]
    """The Host headers to accept."""


def address_from(args: Namespace, settings: Settings) -> Address:
    host, token = ip_address(args.host), settings.dashboard.secret()
    if not (host.is_loopback or token):
        raise UsageError(
            f"Other machines can reach {host}, so the server needs a token. "
            "Set STREAM_NB_DASHBOARD__TOKEN, or [dashboard] token_file."
        )
    name = f"[{host}]" if host.version == 6 else str(host)
    # On loopback, another site could reach us by pointing its own name here.
    hosts = ["localhost", name, str(host)] if host.is_loopback else ["*"]
    return Address(f"http://{name}:{args.port}/", token, hosts)
