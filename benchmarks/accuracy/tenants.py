"""Banking's questions spread over 200 tenants, with what `init` chooses for them."""

import random
from collections import Counter, defaultdict

from benchmarks.accuracy.ours import describe, init_and_evaluate
from benchmarks.accuracy.streams import Stream, streams

APART = ("--tenant", "account")
STREAMS = {
    "tenants": ("banking", True, APART),
    "tenants-vectors": ("banking-vectors", True, APART),
    "tenants-common": ("banking", False, APART),
    "tenants-together": ("banking", False, ()),
}
"""The stream that each is made from, whether tenants have their own classes, and init's flags."""
TENANTS, INTENTS, QUEUES = 200, (8, 25), (3, 7)
ABSTAIN_BELOW, FIRST_EVENTS = 0.95, 20
HEAD = (
    f"| Stream | Accuracy | Answered | Right | Answered, first {FIRST_EVENTS} "
    f"| Right, first {FIRST_EVENTS} | Choice | Seconds to choose |",
    "|---" * 8 + "|",
)


def measure(folder, only):
    """Yields a line of the table for each stream."""
    for name, (source, own_classes, flags) in STREAMS.items():
        for stream in streams(folder, (), [source]) if name in only else ():
            yield _line(Stream(name, stream.label, spread(stream, own_classes)), flags)


def spread(stream, own_classes):
    """Gives each row to a tenant that has its intent. The nth has about 1/n of the first's rows.

    With `own_classes`, each tenant puts each of its intents into one of its queues, at random.
    """
    rng, intents = random.Random(0), sorted(set(stream.labels))
    takers, weights = defaultdict(list), defaultdict(list)
    for rank in range(1, TENANTS + 1):
        own, queues = rng.sample(intents, rng.randint(*INTENTS)), rng.randint(*QUEUES)
        for intent in own:
            queue = rng.randint(1, queues)
            label = f"queue-{queue}" if own_classes else intent
            takers[intent].append({"account": f"tenant-{rank}", stream.label: label})
            weights[intent].append(1 / rank / len(own))
    chosen = (rng.choices(takers[intent], weights[intent])[0] for intent in stream.labels)
    return [row | taker for row, taker in zip(stream.rows, chosen)]


def _line(stream, flags):
    lines, config, seconds = init_and_evaluate(
        stream, stream.rows, *flags, settings=f"abstain_below = {ABSTAIN_BELOW}\n"
    )
    seen, early = Counter(), []
    for row, line in zip(stream.rows, lines):
        seen[row["account"]] += 1
        early += [line] if seen[row["account"]] <= FIRST_EVENTS else []
    graded = lines[stream.quarter :]
    accuracy = _share([_likeliest(line) == line["label"] for line in graded])
    cells = [stream.name, accuracy, *_answers(lines), *_answers(early)]
    return f"| {' | '.join(cells)} | {describe(config)} | {seconds:.0f} |"


def _likeliest(line):
    return max(sorted(line["probabilities"]), key=line["probabilities"].get, default=None)


def _answers(lines):
    """The share of these events that were answered, and the share of the answers that are right."""
    right = [line["prediction"] == line["label"] for line in lines if line["prediction"]]
    return f"{len(right) / len(lines):.1%}", f"{_share(right)} of {len(right):,}"


def _share(flags):
    return f"{sum(flags) / len(flags):.1%}" if flags else "none"
