"""A prompted Hugging Face model that runs here, causal or sequence-to-sequence."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from textspar.core.cache import Cache
from textspar.core.errors import TextsparError, first_line
from textspar.core.scores import Answers, leading
from textspar.core.seeding import digest
from textspar.core.specs import require
from textspar.core.text import Input, fields_of
from textspar.models import hub
from textspar.models.classifier import Classifier, Seeds
from textspar.models.networks.network import window_of
from textspar.models.prompted.file import PromptFile
from textspar.models.prompted.likelihood import Causal, Ids, SequenceToSequence
from textspar.models.prompted.replies import Outcomes
from textspar.settings.model import ModelOptions


def _load(name: str, options: ModelOptions) -> tuple[Any, Any]:
    trust, device = options.get("trust_remote_code", False), hub.pick_device(options.get("device"))
    two_part = hub.pretrained("AutoConfig", name, trust).is_encoder_decoder
    model, found = hub.pretrained(
        "AutoModelForSeq2SeqLM" if two_part else "AutoModelForCausalLM",
        name,
        trust,
        dtype=torch.float32 if device.type == "cpu" or options.get("precision") == "exact" else "auto",
        output_loading_info=True,
    )
    require(not found["missing_keys"], f"'{name}' is not a language model that writes, so it cannot answer a prompt.")
    return model.to(device).eval(), hub.pretrained("AutoTokenizer", name, trust)


class LocalPrompt(Classifier):
    """Its decision is the likeliest label, or with `generate` what the model writes."""

    def __init__(self, file: PromptFile, name: str, options: ModelOptions) -> None:
        self.file, self.outcomes = file, Outcomes(file)
        super().__init__(self.outcomes.names if file.generate else file.labels, name)
        self.model, self.tokenizer = _load(file.model, options)
        self.costly, self._two_part = self.model.device.type == "cpu", self.model.config.is_encoder_decoder
        self._chats = bool(self.tokenizer.chat_template) and not self._two_part

        samples = [self._prompt((text, text) if file.takes_pairs else text) for text in ("a good day", "Dull, this")]
        free = window_of(self.model, self.tokenizer) - len(samples[0]) - file.max_tokens
        room = free // sum(map(file.prompt.count, ("{text}", "{text_pair}")))
        require(room > 0, f"The prompt and max_tokens of {name} leave no room for a text in the model's window.")
        self.room = min(room, options.get("max_length") or room)  # in tokens, for each text

        answers = self._answers()
        self._owners = np.array(list(answers.values()))
        self.likelihoods: Callable[[Sequence[Ids]], torch.Tensor] = (
            SequenceToSequence(self.model, list(answers), self.usage)
            if self._two_part
            else Causal(self.model, list(answers), samples, self.usage)
        )
        self.usage.clear()
        self._known: Cache[Ids, np.ndarray] = Cache(4096)

    def _answers(self) -> dict[Ids, int]:
        """The class of each way to write an answer: as the file does, in lower case, and with a capital."""
        found: dict[Ids, int] = {}
        space = " " * (not self._chats and not self.file.prompt[-1].isspace())
        for index, label in enumerate(self.file.labels):
            for answer in self.file.answers.get(label) or [label]:
                for written in (answer, answer.lower(), answer[0].upper() + answer[1:]):
                    ids = tuple(
                        self.tokenizer(text_target=written).input_ids
                        if self._two_part
                        else self.tokenizer.encode(space + written, add_special_tokens=False)
                    )
                    if self.tokenizer.unk_token_id not in ids:
                        require(found.setdefault(ids, index) == index, f"The model writes '{label}' as another label.")
            require(index in found.values(), f"The model's tokenizer cannot write '{label}'. Choose other [answers].")
        # An answer that begins a longer one must end there, or it would get that one's probability too.
        begins = {ids for ids in found for other in found if ids != other and other[: len(ids)] == ids}
        return {(*ids, self.tokenizer.eos_token_id) if ids in begins else ids: index for ids, index in found.items()}

    def _prompt(self, value: Input) -> Ids:
        messages = self.file.messages(value)
        if not self._chats:
            return tuple(self.tokenizer.encode("\n\n".join(each["content"] for each in messages), verbose=False))
        try:
            text = self.tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except Exception as error:  # a template may refuse a system message
            raise TextsparError(f"The model's chat template refuses this prompt: {first_line(error)}") from error
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _cut(self, text: str) -> str:
        """A long text loses its end, so that the question after it is always read."""
        encoded = self.tokenizer(text, add_special_tokens=False, verbose=False)
        if len(encoded.input_ids) <= self.room:
            return text
        if not self.tokenizer.is_fast:
            return self.tokenizer.decode(encoded.input_ids[: self.room])
        return text[: encoded.token_to_chars(self.room - 1).end]

    def read_span(self, value: Input, field: int) -> tuple[int, int] | None:
        text = fields_of(value)[field]
        return None if (kept := self._cut(text)) == text else (0, len(kept))

    def _ways(self, prompts: Sequence[Ids]) -> np.ndarray:
        """The log-likelihood of each way to answer. Texts that are read alike, as after a layer, run once."""
        known = {prompt: found for prompt in prompts if (found := self._known.get(prompt)) is not None}
        fresh = [prompt for prompt in dict.fromkeys(prompts) if prompt not in known]
        self.usage["forward_rows"] += len(fresh)
        for prompt, found in zip(fresh, self.likelihoods(fresh).double().numpy(), strict=True):
            known[prompt] = self._known[prompt] = found
        return np.array([known[prompt] for prompt in prompts])

    def answers(self, inputs: Sequence[Input], seeds: Seeds = None) -> Answers:
        prompts = [self._prompt(tuple(map(self._cut, fields_of(value)))) for value in inputs]
        ways = self._ways(prompts)
        columns = [np.logaddexp.reduce(ways[:, self._owners == index], 1) for index in range(len(self.file.labels))]
        scores = np.stack(columns, 1)
        if not self.file.generate:
            return Answers(scores, scores.argmax(1))
        rest = np.log((1 - np.exp(scores).sum(1)).clip(1e-12))
        scores = np.pad(scores, [(0, 0), (0, len(self.labels) - len(columns))], constant_values=-np.inf)
        scores[:, self.outcomes.other] = np.logaddexp(scores[:, self.outcomes.other], rest)
        return Answers(scores, np.array([self.outcomes.of(self._written(prompt)) for prompt in prompts]))

    def _written(self, prompt: Ids) -> str:
        ids = torch.tensor([prompt], device=self.model.device)
        with hub.quiet():
            written = self.model.generate(
                ids, attention_mask=torch.ones_like(ids), do_sample=False, max_new_tokens=self.file.max_tokens
            )
        return self.tokenizer.decode(written[0, 0 if self._two_part else len(prompt) :], skip_special_tokens=True)

    def scores(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return self.answers(inputs).scores

    def guide(self, inputs: Sequence[Input], seeds: Seeds = None) -> np.ndarray:
        return leading(*self.answers(inputs))

    def identity(self) -> dict[str, object]:
        return {
            "kind": "prompted",
            "file": self.file.digest(),
            "weights": hub.weights_digest(self.model),
            "tokenizer": digest(sorted(self.tokenizer.get_vocab().items()), self.tokenizer.chat_template),
            "window": self.room,
        }
