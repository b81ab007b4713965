"""Results as Markdown."""

import statistics


def spread(samples, form=",.0f"):
    median = statistics.median(samples)
    return f"{median:{form}} ({min(samples):{form}} to {max(samples):{form}})"


def print_table(heads, rows):
    for row in (heads, ["---"] * len(heads), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
