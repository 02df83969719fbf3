"""Tiny models of other libraries, made from the folder of a trained BERT.

Each function gives what the user hands to textspar, the class names, and the probabilities by the model's own library.
"""

import warnings
from functools import partial

import numpy as np
import torch
import toy
import transformers as t
from sklearn.linear_model import LogisticRegression
from support import ROWS

TEXTS, CLASSES = map(list, zip(*ROWS, strict=True))


def parts(folder, **options):
    model = t.AutoModelForSequenceClassification.from_pretrained(folder, **options)
    return model, t.AutoTokenizer.from_pretrained(folder)


@torch.no_grad()
def chances(model, tokenizer, texts):
    rows = [model.eval()(**tokenizer(text, truncation=True, return_tensors="pt")).logits for text in texts]
    return torch.cat(rows).softmax(1).numpy()


def entailment(trained, folder):
    model, tokenizer = parts(trained, id2label={0: "other", 1: "entailment"}, label2id={"other": 0, "entailment": 1})
    torch.manual_seed(0)
    for weight in (each for each in model.parameters() if each.ndim > 1):  # so that the best label depends on the text
        torch.nn.init.normal_(weight, std=0.3)
    model.save_pretrained(folder / "nli")
    tokenizer.save_pretrained(folder / "nli")
    return str(folder / "nli")


def zero_shot(trained, folder, labels=("film", "story", "show"), in_file=False):
    name, template = entailment(trained, folder), "the {} was new"
    pipeline = t.pipeline("zero-shot-classification", name, candidate_labels=list(labels), hypothesis_template=template)
    (folder / "m.toml").write_text(f"model = '{name}'\nhypothesis = '{template}'\nlabels = {list(labels)}")

    def own(texts):
        named = [dict(zip(each["labels"], each["scores"], strict=True)) for each in map(pipeline, texts)]
        rows = np.array([[each[label] for label in labels] for each in named])
        return rows if len(labels) > 1 else np.hstack([1 - rows, rows])

    names = list(labels) if len(labels) > 1 else [f"not {labels[0]}", *labels]
    return folder / "m.toml" if in_file else pipeline, names, own


def lora(trained, folder, saved=True):
    import peft

    model, tokenizer = parts(trained)
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="SEQ_CLS", r=2))
    torch.manual_seed(0)
    for weight in (each for each in model.parameters() if each.requires_grad):
        weight.data += 0.05 * torch.randn_like(weight)
    model.save_pretrained(folder / "adapter")
    return folder / "adapter" if saved else (model.eval(), tokenizer), toy.LABELS, partial(chances, model, tokenizer)


def encoder_and_head(trained, folder):
    from sentence_transformers import SentenceTransformer

    encoder = SentenceTransformer(trained, device="cpu")
    head = LogisticRegression().fit(encoder.encode(TEXTS), CLASSES)
    return (encoder, head), toy.LABELS, lambda texts: head.predict_proba(encoder.encode(texts))


def setfit(trained, folder, differentiable=False):
    from setfit import SetFitModel

    torch.manual_seed(0)
    model = SetFitModel.from_pretrained(trained, labels=toy.LABELS, use_differentiable_head=differentiable)
    vectors, numbers = model.encode(TEXTS), list(map(toy.LABELS.index, CLASSES))
    if differentiable:
        fitted, layer = LogisticRegression().fit(vectors, numbers), model.model_head.linear
        layer.weight.data = torch.tensor(np.vstack([0 * fitted.coef_, fitted.coef_])).float()
    else:
        model.model_head.fit(vectors, numbers)
    model.save_pretrained(folder / "setfit")
    return model if differentiable else folder / "setfit", toy.LABELS, partial(model.predict_proba, as_numpy=True)


def model2vec(trained, folder):
    from model2vec import StaticModel
    from model2vec.inference import StaticModelPipeline
    from model2vec.inference.mlp import Activation, Layer, MLPHead

    model, tokenizer = parts(trained)
    encoder = StaticModel(model.get_input_embeddings().weight.detach().numpy(), tokenizer.backend_tokenizer)
    fitted = LogisticRegression(C=1e4).fit(encoder.encode(TEXTS), CLASSES)
    layer = Layer(np.vstack([0 * fitted.coef_, fitted.coef_]), np.array([0, *fitted.intercept_]))
    pipeline = StaticModelPipeline(encoder, MLPHead([layer], Activation.SOFTMAX, fitted.classes_))
    pipeline.save_pretrained(folder / "static")
    return folder / "static", toy.LABELS, pipeline.predict_proba


def onnx(trained, folder):
    """As on the hub, the graph lies one folder below its tokenizer."""
    import onnxruntime

    model, tokenizer = parts(trained, attn_implementation="eager")
    model.config.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    (path := folder / "onnx/model.onnx").parent.mkdir()
    sample = dict(tokenizer(["good film", "a dull and long story"], padding=True, return_tensors="pt"))
    names = ["input_ids", "attention_mask", "token_type_ids"]
    with warnings.catch_warnings(action="ignore"):
        axes = {name: [0, 1] for name in names}
        torch.onnx.export(
            model, (), path, kwargs=sample, input_names=names, output_names=["logits"], dynamic_axes=axes, dynamo=False
        )
    session = onnxruntime.InferenceSession(path)

    def own(texts):
        rows = [session.run(None, dict(tokenizer(text, truncation=True, return_tensors="np")))[0] for text in texts]
        return torch.tensor(np.vstack(rows)).softmax(1).numpy()

    return path, toy.LABELS, own


ALL = {
    "zero-shot pipeline": zero_shot,
    "zero-shot with one label": partial(zero_shot, labels=["film"]),
    "zero-shot file": partial(zero_shot, in_file=True),
    "lora folder": lora,
    "lora object": partial(lora, saved=False),
    "sentence-transformers": encoder_and_head,
    "setfit folder": setfit,
    "setfit object": partial(setfit, differentiable=True),
    "model2vec": model2vec,
    "onnx": onnx,
}
