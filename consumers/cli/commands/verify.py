"""`verify` audits the model and the predictions against the log."""

from argparse import Namespace

from stream_nb.operations.verify import audit
from stream_nb.service.pinning import Pin
from stream_nb.transport.cluster import Cluster

from ..terminal import print_lines
from . import settings_from


def run(args: Namespace) -> int:
    settings = settings_from(args)
    pinned = {pin.digest: pin.model for pin in map(Pin.load, args.model or ())}
    with Cluster(settings.kafka) as cluster:
        findings = audit(cluster, settings, pinned)
    lines = [f"{count:,} {what}" for what, count in sorted(findings.checked.items())]
    lines += [f"Not checked: {reason}" for reason in findings.unchecked]
    lines += findings.examples
    totals = ", ".join(f"{kind} ({count:,})" for kind, count in findings.faults.items())
    print_lines([*lines, f"FAILED: {totals}" if totals else "OK: what was checked agrees."])
    return 1 if findings.faults else 0
