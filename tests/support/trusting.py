"""The command line with a trainer that trusts every timestamp, as those of release 1.1 did."""

from stream_nb_consumers.cli import main as cli

from stream_nb.service.labelled_log import LabelledParser


def main(args):
    LabelledParser.without_future_events = lambda self, parsed, *_: parsed
    return cli.main(args)
