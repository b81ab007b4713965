"""Adds a column of sentence embeddings to a CSV file, for an attribute of the kind `vector`.

    pip install onnxruntime huggingface_hub "tokenizers>=1"
    python examples/embed.py tickets.csv text embedded.csv

The model is all-MiniLM-L6-v2 (Apache 2.0). It is downloaded once, and runs on the processor.
"""

import argparse
import csv
import json
from itertools import islice
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime import InferenceSession
from tokenizers import Padding, Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
MOST_TOKENS = 256  # The model was trained on no longer texts.
ROWS_AT_ONCE = 32
LONGEST_CELL = 2**31 - 1  # characters


class Embedder:
    def __init__(self) -> None:
        tokenizer = Tokenizer.from_pretrained(MODEL)
        tokenizer.truncation, tokenizer.padding = Truncation(max_length=MOST_TOKENS), Padding()
        self._tokenizer = tokenizer.compile()
        self._session = InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))

    def embed(self, texts: list[str]) -> list[list[float]]:
        """For each text, the mean of its tokens' vectors, scaled to a length of 1."""
        encoded = self._tokenizer.encode_batch(texts)
        ids = np.array([text.ids for text in encoded])
        mask = np.array([text.attention_mask for text in encoded])
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums = (self._session.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return (sums / np.linalg.norm(sums, axis=1, keepdims=True)).round(5).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description="Adds the column `embedding` to a CSV file.")
    parser.add_argument("source", type=Path, help="a CSV file in UTF-8")
    parser.add_argument("column", help="the column with the text")
    parser.add_argument("target", type=Path, help="the CSV file to write, which must not exist")
    given = parser.parse_args()
    csv.field_size_limit(LONGEST_CELL)
    with given.source.open(newline="", encoding="utf-8-sig") as source:
        reader = csv.DictReader(source, restval="")
        if given.column not in (columns := reader.fieldnames or []):
            parser.error(f"there is no column {given.column!r}; the file has {columns}")
        for row in reader:  # A bad row is found before anything is written.
            if None in row:
                parser.error(f"line {reader.line_num} has more cells than the header; quote them")
        source.seek(0)
        reader = csv.DictReader(source, restval="")
        embedder = Embedder()
        with given.target.open("x", newline="", encoding="utf-8") as target:
            writer = csv.DictWriter(target, dict.fromkeys([*columns, "embedding"]))
            writer.writeheader()
            while rows := list(islice(reader, ROWS_AT_ONCE)):
                for row, vector in zip(rows, embedder.embed([row[given.column] for row in rows])):
                    has_text = row[given.column].strip()
                    writer.writerow(row | {"embedding": json.dumps(vector) if has_text else ""})


if __name__ == "__main__":
    main()
