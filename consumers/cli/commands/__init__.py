"""A module for each command, whose `run(args)` returns the exit status."""

import shlex
from argparse import Namespace

from stream_nb.common.errors import StreamNBError
from stream_nb.model.schema import Schema
from stream_nb.service.configuration import load_settings
from stream_nb.service.settings import Settings


class UsageError(StreamNBError):
    """A command was used wrongly, in a way that the argument parser cannot detect."""


def settings_from(args: Namespace) -> Settings:
    flags = {name: getattr(args, name, None) for name in ("name", "bootstrap_servers", "alpha")}
    return load_settings(args.config, **flags)


def flags_of(args: Namespace) -> str:
    """The flags of this command that another command needs to find the same service."""
    given = {"config": args.config, "name": args.name, "bootstrap-servers": args.bootstrap_servers}
    return "".join(f" --{flag} {shlex.quote(value)}" for flag, value in given.items() if value)


def tenant_from(args: Namespace, schema: Schema) -> str | None:
    """The value of --tenant, which only a model with tenants takes."""
    if args.tenant and not schema.tenant:
        raise UsageError('--tenant needs a model with tenants. Set tenant = "FIELD" for that.')
    tenant: str | None = args.tenant
    return tenant
