"""The command line's grammar. It imports nothing heavy, so that --help is instant."""

import math
import re
from argparse import Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from ipaddress import ip_address
from pathlib import Path

Options = Callable[[ArgumentParser], None]
_LOOPBACK = "127.0.0.1"
_FILE_HELP = "CSV, JSON, Parquet, xlsx or ARFF; compressed too; - is stdin"
_ROWS_HELP = "counted from 1, both ends included"


class _Once(Action):
    """A second value would otherwise silently replace the first."""

    def __call__(
        self, parser: ArgumentParser, args: Namespace, value: object, flag: object = None
    ) -> None:
        if getattr(args, self.dest) is not None:
            parser.error(f"give {flag} only once")
        setattr(args, self.dest, value)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="stream-nb",
        description="A Naive Bayes classifier that runs as a Kafka service. Start with `demo`.",
    )
    parser.add_argument("--version", action="version", version=f"stream-nb {version('stream-nb')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: Options) -> Callable[..., object]:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        for add_options in shared:
            add_options(sub)
        return sub.add_argument

    def one_of(name: str, required: bool = False) -> Callable[..., object]:
        """Add options to a command that exclude each other."""
        return commands.choices[name].add_mutually_exclusive_group(required=required).add_argument

    add = command("demo", "run everything at once on the Titanic passengers", _alpha)
    add("--bootstrap-servers", metavar="HOST:PORT", help="default: a broker of its own")
    add("--name", help="the prefix of topics and groups")
    add("--config", metavar="FILE", help="other settings for the passengers")
    add("--exit", action="store_true", help="stop when the replay is scored")

    add = command("broker", "run Apache Kafka on loopback")
    add("--port", type=_port, default=9092, help="default: 9092")
    add("--data", type=Path, metavar="DIR", help="default: in your user data folder")

    command("trainer", "learn from the labelled topic", _settings, _alpha, _service)
    add = command("scorer", "score the unlabelled topic", _settings, _alpha, _service)
    add("--model", type=Path, metavar="FILE", help="serve an exported model, not the live one")

    summary = "answer calls with predictions, and record them"
    add = command("serve", summary, _settings, _alpha, _logs)
    add("--port", type=_port, default=8000, help="default: 8000")
    add("--host", type=_address, default=_LOOPBACK, metavar="IP", help="any other needs a token")
    add("--model", type=Path, metavar="FILE", help="serve an exported model, not the live one")
    command("joiner", "match late labels with their predictions", _settings, _service)

    add = command("replay", "send a table or JSON Lines as a stream", _settings, _file, _selection)
    either = one_of("replay")
    either("--unlabeled", action="store_true", help="drop the label, and send to be scored")
    either("--labels", action="store_true", help="send only each id and its label, for the joiner")
    either("--retract", action="store_true", help="unlearn these events, which were sent before")
    add("--rate", type=_positive, metavar="N", help="events a second; default: no limit")

    add = command("seed", "learn a history file once, however often it is run", _settings, _file)
    add("--rows", type=_rows, metavar="A:B", help=_ROWS_HELP)
    either = one_of("seed")
    either("--replace", action="store_true", help="a row replaces the learned event with its id")
    meaning = "its rows are new, even if they look like those of another file"
    either("--as-new", action="store_true", help=meaning)

    add = command("watch", "show predictions as they arrive", _settings, _json)
    add("--from-beginning", action="store_true", help="start with the oldest record")
    add("--until-idle", action="store_true", help="exit at the end of the topic")
    add("--dead-letters", action="store_true", help="show the dead letters instead")

    add = command("model", "show the current model", _settings, _alpha, _json, _tenant)
    either = one_of("model")
    either("--export", type=Path, metavar="FILE", help="write the model to a file")
    either("--list", action="store_true", help="list the service's models")
    either("--drop", metavar="ID", help="free the counts of a model that is out of use")
    add("--yes", action="store_true", help="really drop it")

    summary = "score one event, and say why"
    add = command("predict", summary, _settings, _alpha, _json, _reading, _tenant)
    add("fields", nargs="*", type=_assignment, metavar="FIELD=VALUE")
    add("--model", type=Path, metavar="FILE", help="use an exported model, and no broker")
    add("--input", metavar="FILE", help="classify each row of a file; writes CSV")

    summary = "explain a past prediction with the model of its time"
    add = command("why", summary, _settings, _json, _tenant)
    add("id", metavar="ID", help="the event's id; its latest prediction is explained")
    add("--model", type=Path, action="append", metavar="FILE", help="an export that was served")

    add = command("init", "try settings on a file or a topic, and print the best")
    either = one_of("init", required=True)
    either("file", nargs="?", metavar="FILE", help=_FILE_HELP)
    either("--topic", help="read this topic's latest records instead")
    add("--bootstrap-servers", metavar="HOST:PORT", help="with --topic; default: 127.0.0.1:9092")
    add("--config", metavar="FILE", help="with --topic: its [kafka], [registry] and [input] apply")
    _reading(commands.choices["init"])
    add("--label", required=True, metavar="COLUMN", help="the column to predict")
    add("--name", help="the prefix of topics and groups; default: after the file or topic")
    add("--plain", action="store_true", help="plain Naive Bayes, without trying other settings")
    add("--time", metavar="COLUMN", help="the column with each event's time; rows are in its order")
    add("--label-delay", metavar="SPAN", help="how late labels come: like 3h, or a number of rows")
    add("--tenant", metavar="COLUMN", help="keep a model for each value of this column")

    summary = "test-then-train on a file, with no broker"
    add = command("evaluate", summary, _settings, _alpha, _json, _file, _selection, _tenant)
    either = one_of("evaluate")
    meaning = "give the setting that is right this often"
    either("--precision", type=_share, metavar="P", help=meaning)
    either("--flag", type=_share, metavar="SHARE", help="give the setting that flags this share")
    add("--save", type=Path, metavar="FILE", help="write the model to a file")
    add("--compare", action="store_true", help="search for better settings, as init does")
    add("--predictions", type=Path, metavar="FILE", help="write each prediction, as JSON Lines")

    add = command("dashboard", "serve the live page and its API", _settings, _alpha, _logs)
    add("--port", type=_port, default=8080, help="default: 8080")
    add("--host", type=_address, default=_LOOPBACK, metavar="IP", help="any other needs a token")

    summary = "show lag, members, the model and dead letters"
    add = command("status", summary, _settings, _json, _tenant)
    add("--against", type=Path, metavar="OTHER.toml", help="compare with that file's model")
    add = command("verify", "audit the model and the predictions against the log", _settings)
    add("--model", type=Path, action="append", metavar="FILE", help="an export that was served")

    add = command("retract", "find learned events, and take them back", _settings, _tenant)
    several: dict[str, object] = {"nargs": "+", "action": "extend"}
    add("--id", **several, help="the events with any of these ids")
    add("--between", nargs=2, type=_moment, metavar="TIME", help="by their records' timestamps")
    add("--where", **several, type=_assignment, metavar="FIELD=VALUE", help="by their fields")
    add("--yes", action="store_true", help="really take them back; without it, only list")

    summary = "list the classes; rename, merge or retire one"
    add = command("classes", summary, _settings, _json, _tenant)
    either = one_of("classes")
    either("--rename", nargs=2, metavar=("OLD", "NEW"), help="if NEW exists, this merges them")
    either("--retire", metavar="CLASS", help="never predict it")
    either("--restore", metavar="CLASS", help="undo its retirement or its rename")
    add("--yes", action="store_true", help="really change it; without it, only show the result")

    add = command("erase", "take a tenant or a person out for good", _settings, _tenant)
    add(
        "--where", type=_assignment, action=_Once, metavar="FIELD=VALUE", help="one person's events"
    )
    add("--let-in", action="store_true", help="learn their events again from now on")
    add("--yes", action="store_true", help="really do it; without it, only say what it would do")

    add = command("redrive", "send dead letters back to their topics, each once", _settings)
    add("--reason", help="only those with this reason")
    add("--yes", action="store_true", help="really send them; without it, only list")

    add = command("reset", "delete the topics and groups, to start again", _settings)
    add("--yes", action="store_true", help="really delete; without it, only list")
    return parser


def _settings(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", metavar="FILE", help="default: stream-nb.toml, else the passenger schema")
    add("--name", help="the prefix of topics and groups")
    add("--bootstrap-servers", metavar="HOST:PORT", help="default: 127.0.0.1:9092")


def _alpha(parser: ArgumentParser) -> None:
    parser.add_argument("--alpha", type=_not_negative, help="additive smoothing; default: 1")


def _json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def _tenant(parser: ArgumentParser) -> None:
    parser.add_argument("--tenant", type=_tenant_name, help="for one tenant of the model")


def _service(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--until-idle", action="store_true", help="exit once caught up and committed")
    add(
        "--start",
        type=_start,
        default="earliest",
        metavar="earliest|latest|TIME",
        help="where a first start begins; TIME is ISO 8601 (UTC by default) or epoch ms",
    )
    add("--accept-lost-input", action="store_true", help="go on if unread input was removed")
    add(
        "--accept-copied-topics",
        action="store_true",
        help="check a mirrored or restored cluster's topics, and go on with them",
    )
    add("--metrics-port", type=_port, metavar="N", help="serve /metrics, /healthz and /readyz")
    add("--metrics-host", type=_address, default=_LOOPBACK, metavar="IP", help="default: loopback")
    _logs(parser)


def _logs(parser: ArgumentParser) -> None:
    parser.add_argument("--log-format", choices=["text", "json"], default="text")


def _reading(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--encoding", type=_encoding, default="utf-8", help="of the file; default: utf-8")
    add("--decimal", choices=[".", ","], metavar="MARK", help=". or , where a file is ambiguous")
    add("--columns", type=_names, metavar="A,B,C", help="the names, if the file has no header")
    add(
        "--time-format",
        type=_time_format,
        metavar="FORMAT",
        help="day-first, month-first, or a pattern such as %%d.%%m.%%Y",
    )
    add("--sheet", metavar="NAME", help="of a workbook, if several fit")


def _file(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE_HELP)
    _reading(parser)


def _selection(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--rows", type=_rows, metavar="A:B", help=_ROWS_HELP)
    add("--shuffle", type=int, metavar="SEED", help="in random order; holds the rows in memory")


def _checked(wanted: str, convert: Callable[[str], object]) -> Callable[[str], object]:
    """Make an argument type from `convert`, which raises or returns None for unwanted text."""

    def parse(text: str) -> object:
        try:
            if (value := convert(text)) is not None:
                return value
        except (ValueError, LookupError):
            pass
        raise ArgumentTypeError(f"{text!r} is not {wanted}")

    return parse


def _to_rows(text: str) -> tuple[int, int | None] | None:
    low, high = text.split(":")
    first, last = int(low or 1), int(high) if high else None
    return (first, last) if first >= 1 and (last is None or last >= first) else None


def _to_start(text: str) -> str | int:
    if text in ("earliest", "latest"):
        return "first" if text == "earliest" else "stable"
    if text.isdecimal() and len(text) > 11:
        return int(text)
    return max(0, _to_moment(text))


def _to_time_format(text: str) -> str | None:
    if text in ("day-first", "month-first"):
        return text
    with suppress(re.error):
        if "%" in text and datetime.strptime(f"{datetime.now(UTC):{text}}", text):
            return text
    return None


def _to_moment(text: str) -> int:
    moment = datetime.fromisoformat(text)
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


_moment = _checked("a time such as 2026-01-31T14:00Z", _to_moment)
_rows = _checked("a range such as 1:1000", _to_rows)
_start = _checked("earliest, latest or a time such as 2026-01-31T12:00Z", _to_start)
_port = _checked("a port", lambda text: int(text) if 0 < int(text) < 65536 else None)
_address = _checked(
    "an IP address", lambda t: _LOOPBACK if t == "localhost" else str(ip_address(t))
)
_positive = _checked("above 0", lambda text: float(text) if float(text) > 0 else None)
_share = _checked(
    "a share above 0 and up to 1, such as 0.95", lambda t: float(t) if 0 < float(t) <= 1 else None
)
_not_negative = _checked("0 or more", lambda t: float(t) if 0 <= float(t) < math.inf else None)
_encoding = _checked("a text encoding", lambda text: text if "a".encode(text) else None)
_names = _checked("a list of names", lambda text: text.split(",") if text.strip(", ") else None)
_time_format = _checked("day-first, month-first or a pattern such as %d.%m.%Y", _to_time_format)
_tenant_name = _checked("a tenant's name", lambda text: text.strip() or None)
_assignment = _checked("FIELD=VALUE", lambda text: text.split("=", 1) if "=" in text else None)
