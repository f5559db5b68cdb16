"""A pretrained encoder from the hub, which gives each word a vector."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from datamodules.errors import UserError, require
from zoo.models.huggingface import hub
from zoo.models.pointer.inference import LaidOut
from zoo.models.pointer.pieces import Window, by_word, whole
from zoo.models.pointer.words import Sentence
from zoo.precision import cpu_has_bf16

AUTO = "auto"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_FOREIGN = 0.2
"""The share of letters beyond ASCII, or of cut or unknown words, that an encoder cannot bear."""
_CACHED_SENTENCES = 8000
_READ_AT_ONCE = 32
_MASKED = 0.08
"""The share of word pieces that are hidden while the encoder learns."""
# On a CPU, and for short texts, plain attention is faster than the fused kind.
_OPTIONS = {"dtype": torch.float32, "attn_implementation": "eager"}

Encoded = dict[Sentence, Tensor]
"""Sentences that the encoder has read already, each as (words + 2, width)."""

log = logging.getLogger(__name__)


def has_fast_bfloat16(x: Tensor) -> bool:
    """Whether it is on a CPU that multiplies matrices several times faster in bfloat16."""
    return x.is_cpu and cpu_has_bf16()


def choose(texts: Sequence[str]) -> str:
    """The English one, unless the script is another or it must cut most words into pieces."""
    letters = [character for text in texts for character in text if character.isalpha()]
    is_english = sum(not letter.isascii() for letter in letters) <= _FOREIGN * len(letters)
    # Names are rare words in any language, and have capitals.
    words = [word for text in texts for word in text.split() if word.isalpha() and word.islower()]
    if is_english and words:
        with _naming_the_way_out():
            tokenizer = hub.fetch_tokenizer(ENGLISH, hub.locate(ENGLISH))
        is_cut = {word: len(tokenizer.tokenize(word)) > 1 for word in set(words)}
        is_english = sum(is_cut[word] for word in words) <= _FOREIGN * len(words)
    if not is_english:
        log.warning("These inputs are not English, so the encoder is %s.", MULTILINGUAL)
    return ENGLISH if is_english else MULTILINGUAL


def describe(name: str, texts: Sequence[str]) -> dict[str, Any]:
    """All that is needed to rebuild it without the hub, but for its weights."""
    with _naming_the_way_out():
        source = hub.locate(name)
        config, tokenizer = hub.fetch_architecture(name, source), hub.fetch_tokenizer(name, source)
    require(
        not config.is_encoder_decoder and tokenizer.mask_token_id is not None,
        f"model.encoder must be an encoder like BERT, and {name} is not.",
    )
    rows = tokenizer(list(texts), add_special_tokens=False, verbose=False)["input_ids"]
    unknown, count = sum(row.count(tokenizer.unk_token_id) for row in rows), sum(map(len, rows))
    require(
        unknown <= _FOREIGN * count,
        f"{name} does not know {unknown:,} of the {count:,} pieces of the training inputs. Pass "
        f"--model.encoder with one for their language, such as {MULTILINGUAL}, or null.",
    )
    return {
        "name": name,
        "source": source,
        "config": config.to_json_string(use_diff=False),
        "tokenizer": tokenizer.backend_tokenizer.to_str(),
        "mask": tokenizer.mask_token_id,
        "pieces": min(tokenizer.model_max_length, config.max_position_embeddings - 2),
        "reads_whole_text": True,
    }


@contextmanager
def _naming_the_way_out() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{error} To train with no encoder, pass --model.encoder null.") from error


class Adapted(nn.Module):
    """A frozen linear layer plus a learned change of low rank (LoRA; Hu et al. 2021)."""

    def __init__(self, frozen: nn.Linear, rank: int) -> None:
        super().__init__()
        self.frozen = frozen
        inputs, outputs = frozen.in_features, frozen.out_features
        self.down = nn.Parameter(torch.randn(inputs, rank) * inputs**-0.5)
        self.up = nn.Parameter(torch.zeros(rank, outputs))
        self._short: Tensor | None = None

    @property
    def weight(self) -> Tensor:
        return self.frozen.weight + (self.down @ self.up).T

    @property
    def bias(self) -> Tensor:
        return self.frozen.bias

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2)
        weights: tuple[Tensor, ...] = self.frozen.weight.T, self.down, self.up
        if self.training and has_fast_bfloat16(x):  # predictions stay in float32
            if self._short is None:
                self._short = weights[0].bfloat16().contiguous()
            rows, weights = rows.bfloat16(), (self._short, self.down.bfloat16(), self.up.bfloat16())
        y = torch.addmm(rows @ weights[0], rows @ weights[1], weights[2]).to(x.dtype)
        return (y if self.frozen.bias is None else y + self.frozen.bias).unflatten(0, x.shape[:-1])


class PretrainedEncoder(nn.Module):
    """The first and last layers' states, averaged over each word's pieces.

    Args:
        weights: Where to fetch them from, or None if saved ones are about to be loaded.
        rank: Of the learned change to each matrix. With 0 there is none, and results are cached.
            With None, all weights learn but the table of word pieces.
    """

    def __init__(self, description: dict[str, Any], weights: str | None, rank: int | None) -> None:
        super().__init__()
        config = hub.architecture_from(description["config"])
        for name, value in config.to_dict().items():
            if "dropout" in name and isinstance(value, float):
                setattr(config, name, 0.0)  # it takes a fifth of a CPU's time; masking stands in
        loader, source = transformers.AutoModel, description.get("source")
        if weights:
            with _naming_the_way_out():
                self.model = hub.fetch_network(loader, weights, source, config=config, **_OPTIONS)
        else:
            self.model = hub.build_network(loader, config=config, **_OPTIONS)
        self.model.train().requires_grad_(rank is None)
        self.model.get_input_embeddings().requires_grad_(False)
        if pooler := getattr(self.model, "pooler", None):  # unused, which DDP would not allow
            pooler.requires_grad_(False)
        layers = next(m for m in self.model.modules() if isinstance(m, nn.ModuleList))
        # The lowest third stays as it is, so that no gradient has to pass through it.
        for parent in list(layers[len(layers) // 3 :].modules()):
            for name, child in parent.named_children():
                if rank and isinstance(child, nn.Linear):
                    setattr(parent, name, Adapted(child, rank))
        self.tokenizer = Tokenizer.from_str(description["tokenizer"])
        self.tokenizer.enable_truncation(description["pieces"])
        self.tokenizer.no_padding()
        self.tokenizer.encode_special_tokens = True  # "[SEP]" in an input is text
        self.cut = whole if description.get("reads_whole_text") else by_word
        self.pad = config.pad_token_id or 0
        self.mask, self.tuned = description["mask"], rank != 0
        self.rank = rank
        self.width: int = 2 * config.hidden_size
        self._cache: dict[Sentence, Tensor] = {}
        self._laid_out: LaidOut | None = None
        self.register_load_state_dict_post_hook(PretrainedEncoder._forget_layout)

    def _forget_layout(self, *_: Any) -> None:
        self._laid_out = None

    def forward(self, sentences: Sequence[Sentence], encoded: Encoded | None = None) -> Tensor:
        """(sentences, longest + 2, width): the start, the words and the end."""
        if encoded:
            return pad_sequence([encoded[words] for words in sentences], batch_first=True)
        if self.tuned or not self.training:
            return self._encode(sentences)
        if len(self._cache) > _CACHED_SENTENCES:
            self._cache.clear()
        if new := [words for words in dict.fromkeys(sentences) if words not in self._cache]:
            with torch.autocast("cpu", enabled=has_fast_bfloat16(next(self.parameters()))):
                rows = self._encode(new)
            for words, row in zip(new, rows, strict=True):
                self._cache[words] = row[: len(words) + 2].half()
        vectors = pad_sequence([self._cache[words] for words in sentences], batch_first=True)
        return vectors.to(self.model.device, self.model.dtype)

    def frozen_copy(self) -> "PretrainedEncoder":
        """It shares the table of word pieces, which is most of the weights and never learns."""
        table = self.model.get_input_embeddings()
        return deepcopy(self, {id(table): table}).requires_grad_(False)

    @torch.no_grad()
    def each(self, sentences: Sequence[Sentence]) -> Encoded:
        """With nothing hidden, even in training."""
        waiting = sorted(set(sentences), key=lambda words: (len(words), words))
        encoded: Encoded = {}
        for start in range(0, len(waiting), _READ_AT_ONCE):
            some = waiting[start : start + _READ_AT_ONCE]
            rows = zip(some, self._encode(some, hides=False), strict=True)
            encoded |= {words: row[: len(words) + 2] for words, row in rows}
        return encoded

    def sentence_vectors(
        self, sentences: Sequence[Sentence], encoded: Encoded | None = None
    ) -> Tensor:
        """(sentences, width / 2) of length 1: the mean of the last layer."""
        encoded = encoded or self.each(sentences)
        sums = [encoded[words][:, self.width // 2 :].sum(0) for words in sentences]
        return nn.functional.normalize(torch.stack(sums).float())

    def _encode(self, sentences: Sequence[Sentence], hides: bool = True) -> Tensor:
        cut = self.cut(self.tokenizer, sentences)
        windows = [window for own in cut for window in own]
        ids, real, first, last = self._table(windows)
        if self.tuned and self.training and hides:
            hidden = torch.rand(ids.shape, device=ids.device) < _MASKED
            ids = ids.masked_fill(hidden & (first > 0), self.mask)
        layers = self._states(ids, real)
        states = torch.cat([layers[1], layers[-1]], -1)  # (windows, pieces, width)
        positions = torch.arange(max(map(len, sentences)) + 2, device=ids.device)[:, None]
        # (windows, positions, pieces)
        belongs = ((first[:, None] <= positions) & (positions <= last[:, None])).to(states.dtype)
        sums, counts = belongs @ states, belongs.sum(-1, keepdim=True)
        if len(windows) > len(sentences):
            sizes = list(map(len, cut))
            sums, counts = (torch.stack([s.sum(0) for s in x.split(sizes)]) for x in (sums, counts))
        return sums / counts.clamp(min=1)

    def _states(self, ids: Tensor, real: Tensor) -> Sequence[Tensor]:
        """Before the first layer and after each."""
        if self.training or not LaidOut.suits(self.model):
            self._forget_layout()  # a training step may follow
            return self.model(ids, attention_mask=real, output_hidden_states=True).hidden_states
        self._laid_out = laid_out = self._laid_out or LaidOut(self.model)
        return laid_out(ids, real)

    def _table(self, windows: Sequence[Window]) -> Tensor:
        """(4, windows, pieces): ids, 1 where real, and the first and last word of each piece."""
        width, padding = max(map(len, windows)), (self.pad, 0, -1, -1)
        rows = [
            [(piece.id, 1, piece.first, piece.last) for piece in window]
            + [padding] * (width - len(window))
            for window in windows
        ]
        return torch.tensor(rows, device=self.model.device).permute(2, 0, 1).contiguous()
