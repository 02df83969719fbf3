"""What all sides of the speed benchmarks share. It imports neither tool."""

import csv
import gzip
import json
import os
import platform
import resource
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).absolute().parent
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SST2 = {"model": "distilbert", "file": "sst2/validation.csv.gz"}
AG_CLASSES = ["Business", "Sci-Tech", "Sports", "World"]


def read(path):
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        return [(row["text"], row["label"]) for row in csv.DictReader(file)]


def read_job(job):
    rows = read(Path(job["folder"]) / job["file"])
    fewest, most = job.get("words", (0, 10**6))
    return [row for row in rows if fewest <= len(row[0].split()) <= most][: job["rows"]]


def cheap_model(folder):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    texts, labels = zip(*read(Path(folder) / "agnews/train.csv.gz"), strict=True)
    return make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=200)).fit(texts, labels)


def cores():
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def hardware():
    import torch

    counted = "1 {} core" if cores() == 1 else f"{cores()} {{}} cores"
    return f"{counted.format(platform.machine())}, {torch.backends.cpu.get_cpu_capability()}"


def report(seconds, accuracy, queries, tokens, **more):
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        json.dumps(
            {"seconds": seconds, "accuracy": accuracy, "queries": queries, "tokens": tokens, "memory": memory, **more}
        )
    )


def timed(job, peer):
    """Run a job in a new process with every core, by TextAttack in `peer` or by textspar."""
    threads = str(cores())
    environment = os.environ | {
        "OMP_NUM_THREADS": threads,
        "MKL_NUM_THREADS": threads,
        "TA_CACHE_DIR": str(peer / "cache"),
        "NLTK_DATA": str(peer / "nltk_data"),
        "PYTHONPATH": str(HERE.parent / "src"),
    }
    theirs = job["tool"] in ("tuned", "stock")
    command = [peer / "bin/python", HERE / "peer.py"] if theirs else [sys.executable, HERE / "ours.py"]
    done = subprocess.run([*command, json.dumps(job)], env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])
