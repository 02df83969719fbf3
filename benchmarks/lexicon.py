"""Compare the default word neighbours with the counter-fitted table.

usage: python benchmarks/lexicon.py DATA_FOLDER
"""

import gzip
import json
import sys
from pathlib import Path
from random import Random
from statistics import fmean

from saving import save

from textspar.lexicon import neighbours, wordnet


def main(folder):
    theirs = json.loads(gzip.decompress((folder / "counterfitted/neighbors.json.gz").read_bytes()))
    pairs = [(word, other) for word, others in theirs.items() for other in others]
    ours = {word: [each.word for each in neighbours.nearest(word, 50)] for word in theirs}
    with_neighbours = [word for word, others in theirs.items() if others]
    covered = [(word, other) for word, other in pairs if ours[word] and not wordnet.same_lemma(word, other)]
    both = [word for word in with_neighbours if ours[word]]
    figures = {
        "words": len(neighbours.default_table()),
        "their_words_covered": len(both) / len(with_neighbours),
        "their_pairs_found": fmean(other in ours[word] for word, other in pairs),
        "their_pairs_found_where_covered": fmean(other in ours[word] for word, other in covered),
        "our_nearest_among_theirs": fmean(ours[word][0] in theirs[word] for word in both),
        "their_neighbours_a_word": fmean(len(theirs[word]) for word in both),
        "our_neighbours_a_word": {
            floor: fmean(len(neighbours.nearest(word, 8, floor)) for word in both) for floor in (0.5, 0.75, 0.8)
        },
    }
    save("lexicon", "neighbours", figures)
    # WordNet's antonyms are removed when the table is built, so the rest can only be found by reading.
    sample = Random(0).sample([(word, other) for word, others in ours.items() for other in others], 200)
    print("a sample to read for antonyms:", ", ".join(f"{word}>{other}" for word, other in sample))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
