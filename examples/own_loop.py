"""WLADL and MI4D in a training loop of your own: python examples/own_loop.py MODEL OUT"""

import sys

from datasets import Dataset
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

from textspar import WLADL, MI4DCollator


def train(name, out, texts, labels):
    tokenizer, wladl = AutoTokenizer.from_pretrained(name), WLADL(p1=0.25, p2=0.1)
    data = Dataset.from_dict({"text": texts, "label": labels})
    # A transform runs each time a row is read, so every epoch sees other words.
    data.set_transform(lambda rows: {**tokenizer(wladl(rows["text"]), truncation=True), "label": rows["label"]})
    trainer = Trainer(
        AutoModelForSequenceClassification.from_pretrained(name),
        TrainingArguments(out, remove_unused_columns=False, save_strategy="no", report_to="none"),
        train_dataset=data,
        data_collator=MI4DCollator(tokenizer, budget=0.3),  # use it in prediction too
    )
    trainer.train()
    return trainer


if __name__ == "__main__":
    train(sys.argv[1], sys.argv[2], ["a fine film", "a dull film"] * 8, [1, 0] * 8).save_model()
