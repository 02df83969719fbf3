"""Made-up data and tiny models."""

import csv
import json
import string
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import toy

import textspar
from textspar.training.defenses.registry import DEFENSES

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
TOY = f"{Path(toy.__file__)}:model"
DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
HOSTILE = [
    "<script>alert(1)</script> good",
    '=HYPERLINK("x") good',
    "[red]hi[/red] [/x] good",
    "\x1b[31m good",
    "\u202e good",
]
NOUNS = ["film", "story", "actor", "music", "ending", "meal", "book", "show", "scene", "picture"]
FILLERS = ["the", "this", "was", "and", "quite", "with", "really", "long", "small", "new", "house", "today"]
QUICK_DEFENSES = {name: name for name in DEFENSES if name not in ("backstop", "worst-passage")} | {
    "vat": "vat:source=self,count=3,attack=deepwordbug",
    "freelb++": "freelb++:steps=2",
    "infobert": "infobert:steps=1",
    "ranmask": "ranmask:draws=5",
    "safer": "safer:draws=5",
    "stable": "stable:words=300",
    "wetar-d": "wetar-d:attack=pwws,size=8",
    "a2t": "a2t:attack=typos,share=0.05,queries=30",
}


def sentence(rng, label, length):
    words = [rng.choice(NOUNS + FILLERS) for _ in range(length)]
    for at in rng.sample(range(length), rng.randint(1, min(3, length))):
        words[at] = rng.choice(toy.GOOD if label == "positive" else toy.BAD)
    return " ".join(words)


_rng = Random(0)
ROWS = [(sentence(_rng, label, _rng.randint(5, 16)), label) for label in toy.LABELS * 80]


def labelled(*texts):
    return [(text, toy.label(text)) for text in texts]


def write_csv(path, rows, header=("text", "label")):
    with open(path, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def start(*arguments, **options):
    command = [sys.executable, "-m", "textspar", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def wait_until(condition, process):
    deadline = time.monotonic() + 180
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def make_transformer(kind, folder, window=40):
    import tokenizers
    import torch
    import transformers as t

    torch.manual_seed(0)
    if kind in ("roberta", "gpt2"):
        backend = tokenizers.ByteLevelBPETokenizer()
        specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
        backend.train_from_iterator([text for text, _ in ROWS], 380, special_tokens=specials, show_progress=False)
        model = json.loads(backend.to_str())["model"]
        tokenizer = t.RobertaTokenizer(vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]])
    else:
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *toy.GOOD, *toy.BAD, *NOUNS, *FILLERS, *".,!"]
        words += [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
        tokenizer = t.BertTokenizer(vocab={word: index for index, word in enumerate(words)})
    tokenizer.model_max_length = window
    shared = {
        "vocab_size": len(tokenizer),
        "id2label": dict(enumerate(toy.LABELS)),
        "max_position_embeddings": window + 2,
    }
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}
    make = {
        "bert": lambda: t.BertForSequenceClassification(t.BertConfig(**shared, **sizes)),
        "masked": lambda: t.BertForMaskedLM(t.BertConfig(**shared, **sizes)),
        "roberta": lambda: t.RobertaForSequenceClassification(t.RobertaConfig(**shared, **sizes, type_vocab_size=1)),
        "distilbert": lambda: t.DistilBertForSequenceClassification(
            t.DistilBertConfig(**shared, dim=32, n_layers=2, n_heads=2, hidden_dim=48)
        ),
        "gpt2": lambda: t.GPT2LMHeadModel(
            t.GPT2Config(**shared, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=2)
        ),
    }
    make[kind]().save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def harden(kind, tiny, out, defenses="none", rows=ROWS[:60], **options):
    return textspar.harden(
        tiny.get(kind, kind),
        rows,
        defenses,
        out=out,
        **{"epochs": 2} | ({} if kind in tiny else {"vectors": "learned"}) | options,
    )


def weights(folder):
    import safetensors.torch

    return safetensors.torch.load_file(Path(folder) / "model.safetensors")


def quick_attacks(tiny):
    """Every attack, with tiny helper models and small searches."""
    encoder, masked = f"encoder={tiny['masked']}", f"masked_lm={tiny['masked']}"
    return {
        "textfooler": f"textfooler:{encoder}",
        "bert-attack": f"bert-attack:{encoder},{masked}",
        "deepwordbug": "deepwordbug",
        "textbugger": f"textbugger:{encoder}",
        "pwws": "pwws",
        "genetic": f"genetic:population=6,generations=3,causal_lm={tiny['gpt2']}",
        "bae": f"bae:{encoder},{masked}",
        "a2t": f"a2t:ranking=delete,{encoder}",
        "charmer": "charmer:slots=3,distance=4",
        "spar": "spar:threat=typos",
        "unicode": "unicode",
        "disguises": "disguises",
        "synonyms": f"{Path(__file__).with_name('quick_synonyms.py')}:synonyms:{masked}",
    }
