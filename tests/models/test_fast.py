import os
import shutil
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np
import pytest
import torch
import transformers
from support import ROWS
from torch.backends import cudnn

import textspar
from textspar.core.scores import softmax
from textspar.models import helpers, hub
from textspar.models.adapters.neural import NeuralClassifier
from textspar.models.classifier import GradientQuery
from textspar.models.fast import choice as backends
from textspar.models.fast import int8, screen, screener, stack
from textspar.models.networks import word_networks
from textspar.models.networks.network import Transformer
from textspar.models.networks.runner import Runner
from textspar.models.networks.tokens import Batch, Encoded, Tokens, cut_batches

TEXTS = [text for text, _ in ROWS[:24]]
CPU = torch.device("cpu")


@pytest.mark.parametrize("lone", [False, True])
@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta", "gpt2"])
def test_fast_forms_agree_with_transformers(kind, lone, tiny, tmp_path, monkeypatch):
    base, tokens = (
        hub.pretrained("AutoModel", tiny[kind]).eval(),
        Tokens(hub.pretrained("AutoTokenizer", tiny[kind]), 40),
    )
    torch.manual_seed(0)
    for parameter in base.parameters():  # so that the layers matter
        parameter.data = parameter * 5 if parameter.ndim > 1 else parameter + 0.1 * torch.randn_like(parameter)
    rows, weights = tokens.exact(TEXTS), stack.extract(base)
    at = [(0, 2, len(row.ids) - 1)[: 1 if lone else 1 + index % 3] for index, row in enumerate(rows)]
    truth = backends.exact_states(base, tokens)(rows, at)
    (tmp_path / "m.onnx").write_bytes(int8.convert(weights, Batch.of(rows[:8], tokens.pad), lone))
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    quantised = Runner("int8", int8.Int8Session(weights, tmp_path / "m.onnx"), tokens.pad, 64, workers=2)

    def in_torch(dtype):
        return Runner(
            "", lambda batch, at: stack.forward(stack.cast(weights, dtype), batch, torch.from_numpy(at)), tokens.pad, 64
        )

    assert torch.allclose(in_torch(torch.float32)(rows, at), truth, atol=1e-4)
    assert (in_torch(torch.bfloat16)(rows, at) - truth).abs().mean() < 0.03
    assert 0 < (quantised(rows, at) - truth).abs().mean() < 0.03
    assert torch.allclose(quantised(rows[:1], at[:1]), quantised(rows, at)[:1], atol=0.01)


def test_a_token_is_shared_between_texts_only_in_the_same_place_and_segment(tiny, tmp_path):
    weights = stack.extract(hub.pretrained("AutoModel", tiny["bert"]))
    batch = Batch.of([Encoded((2, 7, 8)), Encoded((2, 7, 8), (0, 1, 1)), Encoded((2, 8, 7))], 0)
    (tmp_path / "m.onnx").write_bytes(int8.convert(weights, batch, lone=False))
    states = int8.Int8Session(weights, tmp_path / "m.onnx")(batch, np.tile(np.arange(3), (3, 1)))
    assert torch.allclose(states, stack.forward(weights, batch, None), atol=0.01)


@pytest.fixture
def measured(monkeypatch, tmp_path):
    monkeypatch.setenv("TEXTSPAR_CACHE", str(tmp_path))
    monkeypatch.setattr(backends, "MIN_WEIGHTS", 0)
    monkeypatch.setattr(backends, "MIN_SPEEDUP", 1e-6)
    monkeypatch.setattr(backends, "fast_bfloat16", lambda device: False)
    monkeypatch.setattr(backends, "_is_busy", lambda: False)


def test_the_choice_is_remembered(measured, trained, monkeypatch):
    assert textspar.load(trained, device="cpu").inner.backend() == "int8"
    assert textspar.load(trained, precision="exact").inner.backend() == "exact"
    monkeypatch.setattr(backends, "_measure", None)
    monkeypatch.setattr(int8, "convert", None)
    model = textspar.load(trained, device="cpu")
    assert model.inner.backend() == "int8"
    assert 0 < np.abs(model.approximate_scores(TEXTS) - model.scores(TEXTS)).max() < 0.2


def test_another_tokenizer_gets_its_own_choice(measured, trained, monkeypatch):
    model, tokenizer = (
        hub.pretrained("AutoModelForSequenceClassification", trained),
        hub.pretrained("AutoTokenizer", trained),
    )
    with monkeypatch.context() as patch:
        patch.setattr(backends, "MAX_ERROR", 0)
        assert (
            textspar.load((model, hub.pretrained("AutoTokenizer", trained, do_lower_case=False))).inner.backend()
            == "exact"
        )
    assert textspar.load((model, tokenizer)).inner.backend() == "int8"


@pytest.mark.parametrize("busy", [True, False])
def test_a_choice_lasts_until_the_machine_is_quiet_or_a_week_is_over(busy, measured, trained, monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(backends, "_is_busy", lambda: busy)
        patch.setattr(backends, "MIN_SPEEDUP", 1e9)
        assert textspar.load(trained, device="cpu").inner.backend() == "exact"
        patch.setattr(backends, "MIN_SPEEDUP", 1e-6)
        assert textspar.load(trained, device="cpu").inner.backend() == "exact"
    if not busy:
        (remembered,) = tmp_path.glob("*.json")
        os.utime(remembered, (0, remembered.stat().st_mtime - 8 * 24 * 3600))
    assert textspar.load(trained, device="cpu").inner.backend() == "int8"


@pytest.mark.parametrize("layers", [[], ["normalize"]])
def test_precision_holds_for_a_loaded_model_and_leaves_it_as_it_was(layers, measured, trained):
    model = textspar.load(trained, device="cpu", layers=layers)
    fast = model.approximate_scores(TEXTS)
    exact = textspar.load(model, precision="exact")
    assert np.allclose(exact.approximate_scores(TEXTS), model.scores(TEXTS), atol=1e-5)
    assert textspar.audit(model, ROWS, "deepwordbug", n=2, precision="exact").summary["backend"] == "exact"
    assert model.inner.backend() == textspar.load(exact, precision="fast").inner.backend() == "int8"
    assert np.array_equal(model.approximate_scores(TEXTS), fast)


def test_entailment_is_judged_at_full_precision(measured, trained, tmp_path):
    config = shutil.copytree(trained, tmp_path / "nli") / "config.json"
    config.write_text(config.read_text().replace("positive", "entailment"))
    judge, pairs = helpers.Entailment(str(config.parent), CPU, True), list(zip(TEXTS, TEXTS[::-1], strict=True))
    exact, fast = (softmax(call(pairs))[:, 1] for call in (judge.model.scores, judge.model.approximate_scores))
    at = np.abs(exact - fast).argmax()
    assert abs(exact[at] - fast[at]) > 1e-5
    assert judge([(*pairs[at], (exact[at] + fast[at]) / 2)]) == [exact[at] > fast[at]]
    rows = judge.model.usage["exact_rows"]
    assert judge([(*pairs[at], 1e-9)]) == [True]
    assert judge.model.usage["exact_rows"] == rows


@pytest.mark.parametrize("device", ["mps", "cuda"])
def test_only_copies_to_cuda_do_not_block(device, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "to", lambda _, device, non_blocking: non_blocking)
    assert Batch.of([Encoded((1,))], 0).tensors(torch.device(device)) == [device == "cuda"] * 3


@pytest.mark.parametrize(
    ("name", "value", "note"),
    [("MAX_ERROR", 0, "disagrees"), ("MIN_SPEEDUP", 1e9, "no faster"), ("int8.convert", None, "int8 failed")],
)
def test_a_back_end_that_does_not_do_runs_exactly_with_a_note(measured, trained, monkeypatch, name, value, note):
    monkeypatch.setattr(f"textspar.models.fast.choice.{name}", value)
    summary = textspar.audit(trained, ROWS, "deepwordbug", n=2, device="cpu").summary
    assert summary["backend"] == "exact"
    assert note in summary["notes"][0]


def test_half_precision_is_used_where_the_processor_has_it(measured, trained, monkeypatch):
    monkeypatch.setattr(backends, "fast_bfloat16", lambda device: True)
    monkeypatch.setattr(int8, "convert", None)
    model = textspar.load(trained, device="cpu")
    assert model.inner.backend() == "bfloat16"
    assert 0 < np.abs(model.approximate_scores(TEXTS) - model.scores(TEXTS)).max() < 0.3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_cuda_agrees_with_the_processor(measured, trained):
    one, other = (textspar.load(trained, device=device) for device in ("cuda", "cpu"))
    assert np.allclose(one.approximate_scores(TEXTS), other.scores(TEXTS), atol=0.1)
    audit = textspar.audit(one, ROWS, "typos", n=20)
    assert audit.accuracy_under_attack < audit.clean_accuracy


@pytest.mark.parametrize("kind", ["bert", "roberta"])
def test_tokenising_by_words_equals_the_tokenizer(kind, tiny):
    tokens = Tokens(hub.pretrained("AutoTokenizer", tiny[kind]), 40)
    texts = [*TEXTS, " two  spaces ", "a\ttab", "x <mask> y", "[SEP]", "é\u200b 这家", "good " * 90, "", "a\u00a0b c"]
    assert tokens.quick(texts) == tokens.exact(texts)
    assert "film" in tokens.later


def test_texts_that_tokenise_alike_run_once(trained):
    model = textspar.load(trained)
    model.approximate_scores(["good film", "GOOD  film", "good fi\u200blm"])
    model.approximate_scores(["Good film"])
    assert model.usage["forward_rows"] == 1


def test_batches_hold_few_tokens_and_little_padding():
    lengths = np.random.default_rng(0).integers(3, 60, 2000).tolist()
    batches = list(cut_batches(lengths, 512))
    assert sorted(index for batch in batches for index in batch) == list(range(2000))
    padded = [len(batch) * max(lengths[index] for index in batch) for batch in batches]
    assert max(padded) <= 512
    assert sum(padded) < 1.03 * sum(lengths)
    assert list(cut_batches([100, 3, 3], 512)) == [[1, 2], [0]]  # all three would fit, but mostly as padding


def test_running_out_of_memory_halves_the_batch():
    def forward(batch, at):
        if batch.ids.size > 40:
            raise torch.OutOfMemoryError("out of memory")
        return torch.from_numpy(batch.ids[:, :1, None])

    runner = Runner("", forward, 0, 1024)
    assert runner([Encoded((index,) * 10) for index in range(30)]).flatten().tolist() == list(range(30))
    with pytest.raises(torch.OutOfMemoryError):
        replace(runner)([Encoded((1,) * 50)])


@pytest.mark.parametrize(
    "message",
    [
        "MPS backend out of memory (MPS allocated: 9 GB)",
        "DefaultCPUAllocator: not enough memory: you tried to allocate",
    ],
)
def test_gradients_and_the_screen_go_on_in_halves(message, trained, monkeypatch):
    model = NeuralClassifier(Transformer.load(trained), "net", fast=False)
    queries = [GradientQuery(f"the {word} film", 0, 0, 1, [(0, 3)], [["this"]]) for word in ("good", "dull", "great")]

    def results():
        views = model.screener().views(queries)
        gains = model.screener().gains([(view, [(0, 0, "awful")]) for view in views])
        return [each.sizes for each in model.gradients(queries)], gains

    def small(function, size):
        def limited(batch, *more):
            if size(batch) > 1:
                raise RuntimeError(message)
            return function(batch, *more)

        return limited

    expected = results()
    monkeypatch.setattr(model.network, "forward", small(model.network.forward, lambda batch: len(batch.ids)))
    monkeypatch.setattr(screener, "together", small(screener.together, len))
    assert np.allclose(results(), expected, atol=1e-4)


def test_a_word_network_answers_without_cudnn_and_keeps_the_users_precision(request):
    backend, table = word_networks.starting_vectors("learned", ["a b c"] * 2, 6)
    request.addfinalizer(partial(setattr, cudnn.conv, "fp32_precision", cudnn.conv.fp32_precision))
    cudnn.conv.fp32_precision = "ieee"
    for kind in word_networks.KINDS:
        network, used = word_networks.WordNetwork(kind, ["x", "y"], backend, table, word_networks.Shape(), 9), []
        network.layers[0].register_forward_hook(lambda *_, used=used: used.append(cudnn.enabled))
        NeuralClassifier(network, "net").predict(["a b"])
        assert (used, cudnn.enabled, cudnn.conv.fp32_precision) == ([False], True, "ieee")


@pytest.mark.parametrize("mode", ["cls", "mean", "max", "weightedmean", "lasttoken", ("cls", "mean")])
def test_an_encoder_pools_as_its_own_library_does(mode, tiny, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    own = SentenceTransformer(modules=[Transformer(tiny["bert"]), Pooling(32, mode)])
    own.save(str(tmp_path), create_model_card=False)
    texts = ["the film was good", "dull"]
    if isinstance(mode, tuple):
        with pytest.raises(textspar.TextsparError, match="pools by cls and mean"):
            helpers.SentenceEncoder(str(tmp_path), CPU, False)
    else:
        vectors = helpers.SentenceEncoder(str(tmp_path), CPU, False)(texts)
        assert np.allclose(vectors, own.encode(texts, normalize_embeddings=True), atol=1e-5)


def test_the_gradient_points_at_the_telling_word(trained):
    query = GradientQuery("the good film", 0, 0, 1, [(0, 3), (4, 8)], [["this"], ["great", "awful"]])
    (gradient,) = textspar.load(trained).inner.gradients([query])
    assert gradient.gains[1][1] > max(gradient.gains[1][0], gradient.gains[0][0])


def test_helper_models_equal_plain_transformers(tiny):
    masked, causal = helpers.MaskFiller(tiny["masked"], CPU, True), helpers.CausalLM(tiny["gpt2"], CPU, True)
    logits = masked.model(**masked.tokenizer("the [MASK] film", return_tensors="pt")).logits[0, 2]
    best = [name for name in masked.tokenizer.convert_ids_to_tokens(logits.topk(9).indices) if name[0] != "["]
    assert masked([helpers.Gap("the ", "good", " film", True, 9)]) == [[best]]
    assert masked.tokenizer.mask_token_id not in masked.ids("a [MASK] here")
    ids = torch.tensor([0, *causal.ids(" the zebra")])
    chances = causal.model(ids[None]).logits[0].log_softmax(1)[range(len(ids) - 1), ids[1:]]
    assert causal([("the", "zebra"), ("the", "film")])[0] == pytest.approx(
        chances[len(causal.ids(" the")) :].sum().item(), abs=1e-3
    )


@pytest.mark.parametrize("seed", range(5))
def test_shared_prefixes_give_the_bilstms_own_scores(seed):
    torch.manual_seed(seed)
    rng, shape = Random(seed), word_networks.Shape(width=6, hidden=5)
    rows = ["a b c", "c b a d e", "f g h a i j b k l c"]  # a word is learnt only if three different rows have it
    backend, table = word_networks.starting_vectors("learned", rows, shape.width)
    model = NeuralClassifier(word_networks.WordNetwork("bilstm", ["x", "y", "z"], backend, 20 * table, shape, 9), "net")
    texts = [" ".join(rng.choices(["a", "b", "c", "[PAD]"], k=rng.randint(0, 11))) for _ in range(200)]
    assert model.backend() == "shared prefixes"
    for batch in ([""], texts[:1], texts):
        assert np.allclose(model.approximate_scores(batch), model.scores(batch), atol=1e-5)
    assert model.scores(texts).std(0).min() > 1e-2


@pytest.mark.parametrize("vnni", [True, False])
def test_eight_bits_are_near_the_exact_product_whatever_the_batch(vnni, monkeypatch):
    if screen.quickest_type(torch.device("cpu")) != torch.int8:
        pytest.skip("this processor has no quick 8-bit product")
    monkeypatch.setattr(screen, "_has_vnni", lambda: vnni)
    torch.manual_seed(0)
    weight, bias, x = torch.randn(48, 64), torch.randn(48), torch.randn(20, 64) * torch.logspace(-2, 2, 20)[:, None]
    weight[0], x[-1] = 3, 5  # the largest sums, which 16 bits must hold
    product, exact = screen.Product(weight, bias, torch.int8), x @ weight.T
    assert ((product(x) - bias - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.03
    assert torch.allclose(product(x[:3]), product(x)[:3], atol=1e-5)
    assert product(x[:0]).shape == (0, 48)


def test_a_deep_screen_pools_a_words_tokens_and_still_ranks_words_as_the_model_does(tiny):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(tiny["bert"], num_hidden_layers=6, initializer_range=0.08)
    network = Transformer(
        transformers.BertForSequenceClassification(config), hub.pretrained("AutoTokenizer", tiny["bert"])
    )
    model, rng = NeuralClassifier(network, "net", fast=False), Random(0)
    words = ["", *("".join(rng.choices("abcdefgh", k=rng.randint(1, 12))) for _ in range(30))]
    (view,) = model.screener().views([GradientQuery("the good film was funny", 0, 0, 1, [(4, 8)], ())])
    gains, nothing = model.screener().gains([(view, [(0, 0, word) for word in words]), (view, [(0, 0, "")])])
    scores = model.scores([f"the {word} film was funny" for word in words])
    assert np.corrcoef(gains, scores[:, 0] - scores[:, 1])[0, 1] > 0.8
    assert gains[0] == pytest.approx(nothing[0], abs=1e-5) == pytest.approx(view.removals[0], abs=1e-5)


def test_kept_traces_stay_within_their_room(trained, monkeypatch):
    monkeypatch.setattr(screener, "_EDITED", 20_000)
    kept = textspar.load(trained).inner.screener()
    queries = [GradientQuery(text, 0, 0, 1, [(0, 3)], (), unedited=text == TEXTS[0]) for text in TEXTS]
    first = kept.views(queries)
    assert 0 < sum(trace.size for trace in kept._edited.values()) <= 20_000 < sum(each.trace.size for each in first)
    again = kept.views(queries)
    assert again[0].trace is first[0].trace
    assert [each.removals for each in again] == [pytest.approx(each.removals, abs=1e-5) for each in first]
