"""`status --against`: the status, and this model's quality beside another's."""

from argparse import Namespace

from stream_nb.operations.compare import ChallengeReport, challenge
from stream_nb.service.codecs import event_source
from stream_nb.service.configuration import load_settings
from stream_nb.service.settings import Settings


def against(args: Namespace, settings: Settings) -> ChallengeReport:
    source = event_source(settings)  # first, as a transform is looked for beside the last file read
    other = load_settings(args.against, bootstrap_servers=args.bootstrap_servers)
    return challenge((settings, source), (other, event_source(other)))
