"""`predict`."""

from typing import Any, Unpack

from textspar import loading
from textspar.auditing.setup import (
    Options,
    split_options,
)
from textspar.data import examples
from textspar.data.examples import Data
from textspar.errors import ModelError, TextsparError
from textspar.models.classifier import softmax
from textspar.text import Input


def predict(model: Any, data: Any, **options: Unpack[Options]) -> list[dict[str, Any]]:
    """For each row: `row`, `text`, `predicted`, and `probabilities` by class name; `error` where the model fails."""
    data_options, model_options = split_options(options)
    return predictions(loading.load(model, **model_options), examples.read(data, data_options, labelled=False))


def predictions(classifier: Any, table: Data) -> list[dict[str, Any]]:
    def classify(inputs: list[Input]) -> list[dict[str, Any]]:
        try:
            scores, classes = classifier.serve(inputs)
        except ModelError as error:
            if len(inputs) > 1:
                return classify(inputs[: len(inputs) // 2]) + classify(inputs[len(inputs) // 2 :])
            return [{"text": inputs[0], "predicted": None, "probabilities": {}, "error": str(error)}]
        return [
            {
                "text": value,
                "predicted": classifier.labels[decided],
                "probabilities": dict(zip(classifier.labels, row.tolist(), strict=True)),
            }
            for value, row, decided in zip(inputs, softmax(scores), classes, strict=True)
        ]

    inputs = [example.input for example in table.examples]
    start = classify(inputs[:32])
    if all("error" in row for row in start):
        raise TextsparError(start[0]["error"])
    answers = start + classify(inputs[32:])
    return [{"row": example.row} | answer for example, answer in zip(table.examples, answers, strict=True)]
