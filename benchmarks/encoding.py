"""Encoding beside sentence-transformers, which must be installed: speed, and agreement of the vectors.

    python -m benchmarks.encoding SOURCE [--model NAME] [--texts N] [--rounds N]

Both encode the same chunks, spread evenly over SOURCE, with their own defaults and every core (or OMP_NUM_THREADS).
They take turns, and each one's best round counts. Loading the model is not timed.
"""

import argparse
import time
from pathlib import Path

import numpy as np

from whyrank import Index
from whyrank.search.index import bind
from whyrank.vectors.encoders.encoder import model_text
from whyrank.vectors.encoders.hub import DEFAULT_MODEL, TENSORS, locate
from whyrank.vectors.encoders.loading import load_encoder

USUAL = "sentence-transformers/all-MiniLM-L6-v2"


def sample(source, count):
    view = bind(Index.build(source), "bm25").view
    numbers = view.numbers[:: max(1, view.size // count)][:count].tolist()
    return [model_text(view.chunk(number), view.settings) for number in numbers]


def engines(model):
    """Functions from texts to vectors, the peer first."""
    from sentence_transformers import SentenceTransformer

    ours = {f"whyrank, bits={bits}": load_encoder(model, None, {}, bits) for bits in (8, 32)}
    prefix = ours["whyrank, bits=8"].described()["chunk_prefix"]
    if model == USUAL:
        ours["whyrank, the default export"] = load_encoder(DEFAULT_MODEL, None, {})
    peer = SentenceTransformer(str(locate(model, None, TENSORS).folder), device="cpu")
    return {"sentence-transformers": lambda texts: peer.encode(texts, prompt=prefix)} | {
        name: lambda texts, encoder=encoder: np.array([each.vector for each in encoder.chunks(texts)])
        for name, encoder in ours.items()
    }


def timed(encode, texts):
    """Vectors of length 1, and the seconds by the clock and of CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    vectors = encode(texts)
    seconds = time.perf_counter() - clock, time.process_time() - cpu
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--model", default=USUAL)
    parser.add_argument("--texts", type=int, default=192)
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    texts, encoders = sample(arguments.source, arguments.texts), engines(arguments.model)
    for encode in encoders.values():
        encode(texts[:2])
    rounds = [{name: timed(encode, texts) for name, encode in encoders.items()} for _ in range(arguments.rounds)]
    best = {name: np.min([each[name][1] for each in rounds], axis=0) for name in encoders}
    peer = next(iter(encoders))
    print(f"{arguments.model}, {len(texts)} chunks\n")
    print("| | Chunks a second | Times the peer | The same by CPU time | Lowest cosine |\n|---|---|---|---|---|")
    for name, seconds in best.items():
        (clock, cpu), cosines = best[peer] / seconds, (rounds[0][name][0] * rounds[0][peer][0]).sum(axis=1)
        print(f"| {name} | {len(texts) / seconds[0]:.1f} | {clock:.2f} | {cpu:.2f} | {cosines.min():.6f} |")


if __name__ == "__main__":
    main()
