"""`python -m zoo.bench.pointer RUN SPLIT`: a trained pointer's answers, refusals and speed."""

import argparse
import json
import math
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import torch

import zoo
from datamodules import Split, load_split
from datamodules.marks import NO_PARSE

_TIMED, _WARM_UP = 100, 5


def answers(model: Any, split: Split, others: Sequence[str]) -> dict[str, float]:
    """In percent. A refusal is wrong, and the least sure of all."""
    best = [row[0] for row in model.ranked_outputs([own.source for own in split.test])]
    rows = [
        (-math.inf if score is None else score, split.is_correct(text, own.target))
        for (text, score), own in zip(best, split.test, strict=True)
    ]
    right = [is_right for _, is_right in sorted(rows, key=lambda row: -row[0])]
    shares = {
        "right": fmean(right),
        "right_in_surer_half": fmean(right[: (len(right) + 1) // 2]),
        "valid": fmean(text == NO_PARSE or bool(model.notation.read(text)) for text, _ in best),
        "refused": fmean(text == NO_PARSE for text, _ in best),
    }
    if others:
        shares["others_refused"] = fmean(not found for found in model.parse(others, 1))
    return {name: 100 * share for name, share in shares.items()}


@torch.no_grad()
def speed(model: Any, texts: Sequence[str]) -> dict[str, float]:
    """Median milliseconds for one text: of `parse`, and in turn of its encoder in transformers."""
    encoder, rows = model.parser.encoder, []
    for text in [*texts[:_WARM_UP], *texts[:: max(1, len(texts) // _TIMED)]]:
        started = time.perf_counter()
        model.parse([text], 1)
        parsed = time.perf_counter()
        if encoder:
            encoder.model(torch.tensor([encoder.tokenizer.encode(text).ids]))
        rows.append((parsed - started, time.perf_counter() - parsed))
    ours, theirs = (1000 * median(times) for times in zip(*rows[_WARM_UP:], strict=True))
    return {"parse_ms": ours} | ({"bare_encoder_ms": theirs} if encoder else {})


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("split")
    parser.add_argument("--others", type=Path, help="requests out of scope, one a line, in UTF-8")
    options = parser.parse_args(argv)
    model, split = zoo.load(options.run), load_split(options.split)
    others = options.others.read_text("utf-8-sig").splitlines() if options.others else []
    found = answers(model, split, [*filter(str.strip, others)])
    print(json.dumps(found | speed(model, [own.source for own in split.test]), indent=1))


if __name__ == "__main__":
    main()
