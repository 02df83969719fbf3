"""Compare the default word neighbours with the counter-fitted table.

usage: python benchmarks/lexicon.py DATA_FOLDER
"""

import gzip
import json
import sys
from pathlib import Path
from random import Random

from textspar.lexicon import neighbours, wordnet


def main(folder):
    theirs = json.loads(gzip.decompress((folder / "counterfitted/neighbors.json.gz").read_bytes()))
    pairs = [(word, other) for word, others in theirs.items() for other in others]
    ours = {word: [each.word for each in neighbours.nearest(word, 50)] for word in theirs}
    with_neighbours = [word for word, others in theirs.items() if others]
    covered = [(word, other) for word, other in pairs if ours[word] and not wordnet.same_lemma(word, other)]
    print(f"default table: {len(neighbours.default_table()):,} words")
    print(
        "their words that have neighbours of ours: "
        f"{sum(bool(ours[w]) for w in with_neighbours) / len(with_neighbours):.1%}"
    )
    print(f"their {len(pairs):,} pairs among our 50 nearest: {sum(b in ours[a] for a, b in pairs) / len(pairs):.1%}")
    print(f"the same for words we cover, inflections aside: {sum(b in ours[a] for a, b in covered) / len(covered):.1%}")
    both = [word for word in with_neighbours if ours[word]]
    print(f"our nearest is among theirs: {sum(ours[word][0] in theirs[word] for word in both) / len(both):.1%}")
    print(f"their neighbours a word, where both have some: {sum(len(theirs[word]) for word in both) / len(both):.2f}")
    for floor in (0.5, 0.75, 0.8):
        print(
            f"  ours from closeness {floor}: "
            f"{sum(len(neighbours.nearest(word, 8, floor)) for word in both) / len(both):.2f}"
        )
    # WordNet's antonyms are removed when the table is built, so the rest can only be found by reading.
    sample = Random(0).sample([(word, other) for word, others in ours.items() for other in others], 200)
    print("a sample to read for antonyms:", ", ".join(f"{word}>{other}" for word, other in sample))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
