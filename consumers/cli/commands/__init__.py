"""A module for each command, whose `run(args)` returns the exit status."""

from argparse import Namespace

from stream_nb.common.errors import StreamNBError
from stream_nb.service.configuration import load_settings
from stream_nb.service.settings import Settings


class UsageError(StreamNBError):
    """A command was used wrongly, in a way that the argument parser cannot detect."""


def settings_from(args: Namespace) -> Settings:
    flags = {name: getattr(args, name, None) for name in ("name", "bootstrap_servers", "alpha")}
    return load_settings(args.config, **flags)
