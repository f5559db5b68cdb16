"""The pointer parser, for a few hundred pairs of real sentences and programs.

A pretrained encoder reads the sentence, and the targets' notation chooses who writes: `typed/` for
JSON, calls and SQL, whose values are read from the words, and `aligned/` for other trees.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from datetime import date
from statistics import median
from typing import Any

import torch
from torch import Tensor

from datamodules.codec import Batch
from datamodules.datamodule import SplitDataModule
from datamodules.errors import UserError, require
from datamodules.example import Example
from datamodules.marks import NO_PARSE, says_no_call
from datamodules.notations import NOTATIONS, Notation, recognize
from zoo.base import Assets, Model
from zoo.base.contract import Progress, Scored, unwatched
from zoo.base.text import live
from zoo.models.pointer import encoder, scope
from zoo.models.pointer.aligned import language as aligned_language
from zoo.models.pointer.aligned import parser as aligned
from zoo.models.pointer.readers.inputs import TEXT
from zoo.models.pointer.readers.rules import Rule
from zoo.models.pointer.scope import Scope
from zoo.models.pointer.settings import Settings
from zoo.models.pointer.typed import language as typed_language
from zoo.models.pointer.typed import parser as typed
from zoo.models.pointer.typed.tools import read_tools
from zoo.models.pointer.words import Sentence, split, traits
from zoo.optimization import make_optimizer

_LONGEST_INPUT, _LONGEST_TARGET = 400, 1000
"""In words and marks. Memory grows with their product."""
_NOVELTY = 0.001
_RANK = 16
_NODES_FOR_A_WORD = 2
_HOPELESS = -15.0
_TYPED = ("json", "calls", "sql")
_LOW_RANK_LR, _WHOLE_LR = 0.001, 0.00015


class Pointer(Model):
    """Writes a tree, and points at the input words behind each of its parts."""

    open_vocabulary = True
    writes_layout = False
    parser: aligned.Parser | typed.Parser
    original: encoder.PretrainedEncoder
    """The encoder as it was before training, where that changes it whole and inputs are refused."""

    @dataclass
    class Config(Settings):
        """The pointer parser."""

    def __init__(self, config: Config, assets: Assets) -> None:
        super().__init__(config, assets)
        self._split_notation = ""
        self._inputs: dict[str, str] = {}
        self._scope: Scope | None = None
        self.may_abstain = config.refusal_rate > 0

    @classmethod
    def prepare(cls, config: Config, train: Sequence[Example]) -> Assets:
        _require_short_pairs(train)
        tools = read_tools(config.schema) if config.schema else {}
        inputs = list(dict.fromkeys(example.source for example in train))
        name = encoder.choose(inputs) if config.encoder == encoder.AUTO else config.encoder
        return {"encoder": encoder.describe(name, inputs) if name else None, "tools": tools}

    def begin(self, data: SplitDataModule, progress: Progress = unwatched) -> None:
        self._split_notation = data.split.notation
        super().begin(data, progress)

    def learn(self, train: Sequence[Example], progress: Progress) -> Assets:
        if "language" in self.assets:  # from `extend`
            return {}
        config, texts, tools = self.config, _texts(train), self.assets.get("tools", {})
        notation = NOTATIONS.get(self._split_notation) or recognize(target for _, target in texts)
        known = {"notation": notation.name}
        if config.decoder == "typed" or (
            config.decoder == "auto" and _suits_typed(notation, texts)
        ):
            language = typed_language.Language.induce(
                texts, notation, tools, _stated_day(config), config.language
            )
            return known | {
                "language": language.as_builtins(),
                "rank": None,
                "is_typed": True,
                "keeps_original": config.refusal_rate > 0,
            }
        require(not tools, f"model.schema needs JSON or calls, and these are {notation.name}.")
        words = aligned_language.Language.induce(texts, progress=progress)
        rank = _RANK if words.transitions.copies else 0
        return known | {"language": words.as_builtins(), "rank": rank}

    def configure_model(self) -> None:
        if hasattr(self, "parser") or "language" not in self.assets:
            return
        config, saved, pretrained = self.config, self.assets["language"], None
        if description := self.assets["encoder"]:
            weights = description["name"] if self.starts_fresh else None
            rank = self.assets["rank"] if config.encoder_rank is None else config.encoder_rank
            pretrained = encoder.PretrainedEncoder(description, weights, rank)
        if self.assets.get("is_typed"):
            self.parser = typed.Parser(
                typed_language.Language.from_builtins(saved), pretrained, config
            )
            if self.starts_fresh:
                self.parser.name_labels()
        else:
            language = aligned_language.Language.from_builtins(saved)
            self.parser = aligned.Parser(language, pretrained, config)
        self.parser.train(self.training)
        if pretrained and pretrained.rank is None and self.assets.get("keeps_original"):
            self.original = pretrained.frozen_copy().train(self.training)

    @classmethod
    def extend(cls, config: Config, assets: Assets, train: Sequence[Example]) -> Assets:
        old = assets["encoder"] and assets["encoder"]["name"]
        require(
            old == (config.encoder or None) or (old and config.encoder == encoder.AUTO),
            f"The checkpoint's model.encoder is {old or 'null'}, and that cannot change.",
        )
        _require_short_pairs(train)
        texts, saved = _texts(train), assets["language"]
        language: Any
        if assets.get("is_typed"):
            earlier = typed_language.Language.from_builtins(saved)
            tools = read_tools(config.schema) if config.schema else {}
            language = typed_language.Language.induce(
                texts, earlier.view.notation, tools, _stated_day(config), config.language, earlier
            )
        else:
            words = aligned_language.Language.from_builtins(saved)
            language = aligned_language.Language.induce(texts, words)
        kept = assets.keys() & {"encoder", "rank", "notation", "is_typed", "keeps_original"}
        grown = {key: assets[key] for key in kept} | {"language": language.as_builtins()}
        return grown | dict.fromkeys(("scope", "earlier_scope"), assets.get("scope"))

    def start_from(self, old: Any) -> None:
        super().start_from(old)
        if isinstance(self.parser, typed.Parser):
            self.parser.name_labels(len(old.parser.language.labels))

    def make_optimizer(self) -> torch.optim.Optimizer:
        parts = self.parser.rates()
        optimizer = make_optimizer(parts.pop(1.0), self.optimizer_config)
        for share, part in parts.items():
            group = {"params": list(part.parameters()), "lr": share * self.optimizer_config.lr}
            optimizer.add_param_group(group)
        if (pretrained := self.parser.encoder) and pretrained.tuned:
            changes = [weight for weight in pretrained.parameters() if weight.requires_grad]
            usual = _WHOLE_LR if pretrained.rank is None else _LOW_RANK_LR
            optimizer.add_param_group({"params": changes, "lr": self.config.encoder_lr or usual})
        return optimizer

    @classmethod
    def unused_settings(cls, config: Config) -> dict[str, str]:
        if not config.encoder:
            return dict.fromkeys(("model.encoder_rank", "model.encoder_lr"), "there is no encoder")
        return {"model.encoder_lr": "the encoder is frozen"} if config.encoder_rank == 0 else {}

    @classmethod
    def suits(cls, train: Sequence[Example]) -> bool:
        """Real sentences keep bringing new words. A generated language soon runs out of them."""
        counts = Counter(word for source in {e.source for e in train} for word in source.split())
        return sum(count == 1 for count in counts.values()) > _NOVELTY * counts.total()

    @property
    def side_information(self) -> str:
        description, given = self.assets["encoder"], []
        if description:
            given.append(f"pre-training ({description['name']})")
        if self.config.schema:
            given.append("a schema")
        rules = self.assets["language"]["rules"] if self.assets.get("is_typed") else []
        if any(Rule(*rule).reader != TEXT for rule in rules):
            given.append("readers of numbers, times and dates")
        return "; ".join(given)

    @property
    def notation(self) -> Notation:
        return NOTATIONS[self.assets.get("notation", "words")]

    @property
    def max_input_words(self) -> int:
        return _LONGEST_INPUT

    def check_input(self, text: str, place: str) -> None:
        _require_short(text, _LONGEST_INPUT, place)

    def training_data(self, train: Sequence[Example]) -> Sequence[Example]:
        if self.config.refusal_rate:
            self._inputs = scope.sample(train, self.notation)
        return self.parser.training_data(train, self.origin.seed)

    def refresh(self) -> None:
        if self.parser.encoder and self._inputs:
            vectors = [scope.vectors([*map(split, self._inputs)], self._encoders)]
            if earlier := self.assets.get("earlier_scope"):
                vectors.append(Scope(*earlier).vectors.float())
            found = Scope.of(torch.cat(vectors), [*self._inputs.values()])
            self.assets["scope"] = astuple(found)

    def loss(self, batch: Batch) -> Tensor:
        return self.parser.loss(list(zip(batch.source_text, batch.target_text or (), strict=True)))

    def generate(self, batch: Batch) -> list[str]:
        return [row[0][0] for row in self.candidates(batch, 1)]

    def candidates(self, batch: Batch, count: int) -> list[list[Scored]]:
        rows = (
            self._answers(batch.source_text[at : at + 64])
            for at in range(0, len(batch.source_text), 64)
        )
        return [outputs[:count] or [(NO_PARSE, None)] for some in rows for outputs, _ in some]

    @live()
    def why_refused(self, text: str) -> str:
        with self.prediction_mode():
            return self._answers([text])[0][1]

    def _answers(self, texts: Sequence[str]) -> list[tuple[list[Scored], str]]:
        """For each text its outputs, or else why it has none."""
        sentences, pretrained = [*map(split, texts)], self.parser.encoder
        encoded = pretrained.each(sentences) if pretrained else None
        rows = zip(
            self.parser.outputs(texts, encoded), self._strangeness(sentences, encoded), strict=True
        )
        is_structured = not self.notation.is_literal  # among words, "none" may be a label
        answers = []
        for outputs, why in rows:
            calls = [own for own in outputs if not (is_structured and says_no_call(own[0]))]
            is_hopeless = not outputs or (outputs[0][1] or 0) < self._least_score
            if is_hopeless and not why:
                why = "No valid output fits it. A value may be missing, or outside its closed set."
            elif not why and calls[:1] != outputs[:1]:
                why = "It is like the training inputs that have no call."
            answers.append(([] if why else calls, why))
        return answers

    @property
    def _least_score(self) -> float:
        """Below this, the schema has left only outputs that the words do not support."""
        refuses = self.config.refusal_rate and self.assets.get("is_typed")
        return _HOPELESS if refuses else -math.inf

    @property
    def _encoders(self) -> list[encoder.PretrainedEncoder]:
        return [own for own in (self.parser.encoder, getattr(self, "original", None)) if own]

    def _strangeness(self, sentences: list[Sentence], encoded: encoder.Encoded | None) -> list[str]:
        """For each sentence why it is out of scope, or nothing."""
        rate, pretrained = self.config.refusal_rate, self.parser.encoder
        if rate and not pretrained:
            known = self.parser.language.traits
            why = "It is out of scope: training had none of its words."
            return ["" if any(traits(w)[0] in known for w in own) else why for own in sentences]
        if not (rate and encoded and (saved := self.assets.get("scope"))):
            return [""] * len(sentences)
        if not self._scope or self._scope.vectors is not saved[0]:  # kept for what it caches
            self._scope = Scope(*saved)
        return self._scope.strangeness(sentences, encoded, self._encoders, rate)

    @live()
    def explain(self, text: str) -> str:
        """The output's parts, each with the input words that it came from."""
        with self.prediction_mode():
            return self.parser.explain(text)


def _texts(train: Sequence[Example]) -> list[tuple[str, str]]:
    return [(example.source, example.target) for example in train]


def _suits_typed(notation: Notation, texts: Sequence[tuple[str, str]]) -> bool:
    """Bracketed trees do too, if most of their nodes can have no word of their own."""
    if notation.name != "brackets":
        return notation.name in _TYPED
    trees = ((source, notation.read(target)) for source, target in texts[:: 1 + len(texts) // 500])
    shares = [len([*tree.nodes()]) / len(split(source)) for source, tree in trees if tree]
    return len(shares) > 0 and median(shares) > _NODES_FOR_A_WORD


def _stated_day(config: Settings) -> date | None:
    return date.fromisoformat(config.today) if config.today else None


def _require_short_pairs(train: Sequence[Example]) -> None:
    for source, target in _texts(train):
        for text, limit in ((source, _LONGEST_INPUT), (target, _LONGEST_TARGET)):
            _require_short(text, limit, f"the training text that begins {text[:40]!r}")


def _require_short(text: str, limit: int, place: str) -> None:
    if len(text) > limit and (length := len(split(text))) > limit:
        raise UserError(f"This model takes at most {limit} words and marks; {place} has {length}.")
