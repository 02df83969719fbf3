"""Split the SMS Spam Collection, and train a scikit-learn filter on one part: python train_spam_filter.py spam.csv"""

import csv
import sys

import joblib
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

with open(sys.argv[1], encoding="latin-1", newline="") as file:
    _, *lines = csv.reader(file)
# Some messages spill into further columns. Repeats would put test rows into training.
messages = [(",".join(filter(None, line[1:])), line[0]) for line in lines]
rows = list({"".join(filter(str.isalnum, text.lower())): (text, label) for text, label in messages}.values())
train, test = train_test_split(rows, test_size=0.2, stratify=[label for _, label in rows], random_state=0)
for name, part in (("train.csv", train), ("test.csv", test)):
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *part])

model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10, class_weight="balanced"))
joblib.dump(model.fit(*zip(*train, strict=True)), "filter.joblib")
