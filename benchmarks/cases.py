"""What both sides of the speed benchmark share. It imports neither tool."""

import csv
import gzip
import json
import resource
from pathlib import Path

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
AG_CLASSES = ["Business", "Sci-Tech", "Sports", "World"]


def read(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def read_job(job):
    rows = read(Path(job["folder"]) / job["file"])
    return [row for row in rows if len(row[0].split()) <= job.get("longest", 10**6)][: job["rows"]]


def cheap_model(folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts, labels = zip(*read(Path(folder) / "agnews/train.csv.gz"), strict=True)
    return make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=200)).fit(texts, labels)


def report(seconds, accuracy, queries, tokens, **more):
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        json.dumps(
            {"seconds": seconds, "accuracy": accuracy, "queries": queries, "tokens": tokens, "memory": memory, **more}
        )
    )
