"""The samples of what earlier releases stored."""

import json

from stream_nb.common.records import Record


def stored_records(folder, topic):
    for offset, line in enumerate((folder / f"{topic}.jsonl").read_bytes().splitlines()):
        key, headers, value = json.loads(line).values()
        headers = [(name, text.encode()) for name, text in headers.items()]
        yield Record(topic, 0, offset, 0, key.encode(), value and value.encode(), headers)
