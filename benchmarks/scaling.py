"""Time and memory as the job grows tenfold, in rows and in words, on a cheap model.

usage: python benchmarks/scaling.py DATA_FOLDER
"""

import sys
import time
import tracemalloc

from cases import cheap_model, read

import textspar


def measure(model, rows):
    start = time.perf_counter()
    summary = textspar.audit(model, rows, "deepwordbug", n="all", progress=False).summary
    seconds = time.perf_counter() - start
    tracemalloc.start()
    textspar.audit(model, rows, "deepwordbug", n="all", progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    words = summary["attacks"]["deepwordbug"]["mean_queries"] * sum(len(text.split()) for text, _ in rows)
    return f"{seconds:.1f} s | {peak / 2**20:.0f} MB | {words / 1e6:.1f} million words queried"


def main(folder):
    model, news = cheap_model(folder), read(f"{folder}/agnews/train.csv.gz")
    for count in (1000, 10_000):
        print(
            f"{count} rows of 8 words |",
            measure(model, [(" ".join(text.split()[:8]), label) for text, label in news[:count]]),
        )
    words = " ".join(text for text, label in news if label == "Sports").split()
    for count in (200, 2000):
        print(
            f"4 rows of {count} words |",
            measure(model, [(" ".join(words[at * 2000 :][:count]), "Sports") for at in range(4)]),
        )


if __name__ == "__main__":
    main(sys.argv[1])
