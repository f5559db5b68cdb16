"""The encoder, the network and the search together: pairs to a loss, and texts to trees."""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.errors import require
from datamodules.example import Example
from datamodules.notations.tree import KEY
from zoo.base.contract import Scored
from zoo.base.text import is_live
from zoo.models.pointer.encoder import Encoded, PretrainedEncoder, has_fast_bfloat16
from zoo.models.pointer.readers.inputs import Input
from zoo.models.pointer.settings import Settings
from zoo.models.pointer.traits import Traits
from zoo.models.pointer.typed import tools
from zoo.models.pointer.typed.language import Language
from zoo.models.pointer.typed.lessons import Lesson, Swapper, lesson
from zoo.models.pointer.typed.network import NEVER, Memory, Network
from zoo.models.pointer.typed.nodes import END, VALUES, head
from zoo.models.pointer.typed.options import Menu
from zoo.models.pointer.typed.search import Hypothesis, Search
from zoo.models.pointer.words import split

_HIDDEN = 0.6
"""How often a known value is taken off the menu when it can be read, so that reading is learned."""
_READ_AT_ONCE = 32
_STEM = 5
_RATES = {"label_bias": 4.0, "name_weight": 4.0, "traits": 1.0}
_RATES |= dict.fromkeys(("maps", "steer", "widen"), 0.125)


def _stem(word: str) -> str:
    return word.removesuffix("s")[:_STEM]


class Parser(nn.Module):
    def __init__(
        self, language: Language, encoder: PretrainedEncoder | None, settings: Settings
    ) -> None:
        super().__init__()
        self.language, self.encoder, self.settings = language, encoder, settings
        self.menu = Menu(language)
        self.traits = Traits(language.traits, 0.5 if encoder else 0.0)
        self.channels = encoder.width // 2 if encoder else settings.width
        sizes = len(self.traits), len(language.labels), len(language.rules), self.channels
        self.network = Network(*sizes, settings.width, settings.dropout / 2)
        for part in (self.network.past, self.network.history):
            part.requires_grad_(not language.schema.is_flat)
        self._lessons: dict[tuple[str, str], Lesson | None] = {}
        self._swapper: Swapper | None = None

    @torch.no_grad()
    def name_labels(self, first: int = 0) -> None:
        """Start the vectors of the labels from this one on as the encoder's, of their names."""
        names = [split(name) for name in self.language.names()[first:]]
        if self.encoder and names:
            self.network.labels[first:] = self.encoder.sentence_vectors(names)

    def rates(self) -> dict[float, nn.Module]:
        """The network's weights, by their share of the learning rate.

        Maps that start as the identity or as nothing move slowly, and the few free scores fast.
        """
        groups = defaultdict[float, nn.ParameterList](nn.ParameterList)
        for name, weight in self.network.named_parameters():
            groups[_RATES.get(name.partition(".")[0], 0.5)].append(weight)
        return dict(groups)

    def training_data(self, train: Sequence[Example], seed: int) -> Sequence[Example]:
        lessons = {own: self._lesson(own.source, own.target) for own in train}
        self._swapper = Swapper(filter(None, lessons.values()), self.menu, self._input)
        return [own for own in train if lessons[own]]

    def _input(self, text: str) -> Input:
        stated = self.settings.today or ("" if is_live() else self.language.day)
        return self.language.input(text, date.fromisoformat(stated) if stated else date.today())

    def _lesson(self, source: str, target: str) -> Lesson | None:
        if (source, target) not in self._lessons:
            tree = self.language.view.tree(target)
            for node in tree.nodes() if tree else ():
                require(
                    node.kind in (*VALUES, KEY) or head(node) in self.language.numbers,
                    f"This model has no weights for {node.label!r} in {target!r}. "
                    "To train it on other data, start a new one from it with --init.",
                )
            self._lessons[source, target] = tree and lesson(self._input(source), tree, self.menu)
        return self._lessons[source, target]

    @cached_property
    def _named_by(self) -> dict[str, list[int]]:
        """For a word's stem, the labels with it in their names."""
        labels = defaultdict(list)
        for number, name in enumerate(self.language.names()):
            for word in re.findall(r"\w\w+|\d", name.casefold()):
                labels[_stem(word)].append(number)
        return dict(labels)

    def _read(self, inputs: Sequence[Input], encoded: Encoded | None = None) -> Memory:
        sentences = [said.words for said in inputs]
        traits = self.traits(sentences, [said.mentions for said in inputs])
        device = traits.device
        named = np.zeros((*traits.shape[:2], len(self.language.labels)), np.float32)
        for row, words in zip(named, sentences, strict=True):
            for at, word in enumerate(words, 1):
                row[at, self._named_by.get(_stem(word.key), [])] = 1
        vectors = torch.zeros(*traits.shape[:2], self.channels, device=device)
        if self.encoder:
            vectors = self.encoder(sentences, encoded)[..., self.channels :]
        lengths = torch.tensor([len(words) for words in sentences], device=device)
        subjects = torch.tensor(self.language.subjects, dtype=torch.long, device=device)
        return self.network.read(
            traits, vectors, torch.from_numpy(named).to(device), subjects, lengths
        )

    def loss(self, texts: Sequence[tuple[str, str]]) -> Tensor:
        """The negative log chance of a pair's choices and tags, as a mean over the pairs."""
        chance = random.Random(int(torch.randint(2**31, ())))  # a resumed run restores torch's
        lessons = [own for pair in texts if (own := self._lesson(*pair))]
        if self._swapper:
            lessons = [
                self._swapper(own, self.settings.recombined_share, chance) for own in lessons
            ]
        inputs, weight = [own.said for own in lessons], self.network.labels
        tables = (
            torch.from_numpy(table).to(weight.device) for table in self._tables(lessons, chance)
        )
        features, used, labels, rules, right, readings, tags = tables
        with torch.autocast("cpu", enabled=self.training and has_fast_bfloat16(weight)):
            memory = self._read(inputs)
            history = torch.zeros((), device=weight.device)
            if not self.language.schema.is_flat:
                history = self.network.remember(memory, features)
            scores = self.network.score(memory, features, history, used)
        scores = self.menu.normalized(scores, labels, rules, inputs)
        # A reading that is only padding starts at position 0, which is no word.
        parts = zip(scores[1:], readings.unbind(-1), strict=True)
        read = torch.stack([part.gather(2, at) for part, at in parts]).sum(0)
        chances = torch.cat([scores.labels.gather(2, right[..., None]), read], -1).logsumexp(-1)
        total = chances[chances > NEVER / 2].sum()
        total = total + memory.tags.gather(2, tags.clamp(min=0)[..., None])[tags >= 0].sum()
        return -total / len(lessons)

    def _tables(self, lessons: Sequence[Lesson], chance: random.Random) -> list[np.ndarray]:
        """For each choice its features, the words used, the labels and rules allowed, and the right
        label and (first, last, rule) readings. Then for each word its tag, or -1."""
        language = self.language
        shape = len(lessons), max(1, *(len(own.steps) for own in lessons))
        positions = max(len(own.said.words) for own in lessons) + 2
        ways = max([1, *(len(step.readings) for own in lessons for step in own.steps)])
        features, right = np.zeros((*shape, 6), np.int64), np.zeros(shape, np.int64)
        used, readings = np.zeros((*shape, positions), bool), np.zeros((*shape, ways, 3), np.int64)
        labels = np.zeros((*shape, len(language.labels)), bool)
        labels[..., language.numbers[END]] = True  # so that padding has an option, and a wrong one
        rules = np.zeros((*shape, max(1, len(language.rules))), bool)
        tags = np.full((len(lessons), positions), -1)
        for row, (said, _, steps) in enumerate(lessons):
            tags[row, 1 : len(said.words) + 1], previous, cursor = 0, 0, 0
            for at, (node, options, choice, found) in enumerate(steps):
                features[row, at] = *language.context(node), previous, cursor, node.has_history
                labels[row, at], rules[row, at] = options.labels, options.rules
                right[row, at] = previous = language.numbers.get(head(choice), 0)
                if not found:
                    continue
                labels[row, at, previous] &= chance.random() > _HIDDEN
                for way, (span, rule) in enumerate(found):
                    readings[row, at, way] = *span, language.rules.index(rule)
                (first, cursor), previous = found[0][0], 0
                if not used[row, at, first : cursor + 1].any():
                    tag = language.tags[node.subject]
                    tags[row, first], tags[row, first + 1 : cursor + 1] = tag, tag + 1
                used[row, at + 1 :, first : cursor + 1] = True
        return [features, used, labels, rules, right, readings, tags]

    @torch.inference_mode()
    def derivations(
        self, texts: Sequence[str], encoded: Encoded | None = None
    ) -> list[dict[str, Hypothesis]]:
        """For each text its valid outputs, best first. There may be none."""
        settings, found = self.settings, []
        for start in range(0, len(texts), _READ_AT_ONCE):
            inputs = [self._input(text) for text in texts[start : start + _READ_AT_ONCE]]
            # Under a Trainer's autocast, torch's LSTM fails on a CPU without bfloat16.
            with torch.autocast("cpu", enabled=False):
                memory = self._read(inputs, encoded)
            for row, said in enumerate(inputs):
                limits = settings.beam, settings.margin, settings.tagger_weight
                found.append(
                    self._valid(Search(self.network, self.menu, *limits, memory.row(row), said)())
                )
        return found

    def _valid(self, hypotheses: Sequence[Hypothesis]) -> dict[str, Hypothesis]:
        view, valid = self.language.view, dict[str, Hypothesis]()
        for own in hypotheses:
            assert own.node.result
            if not (self.language.tools and tools.fault(own.node.result, self.language.tools)):
                text = view.text(own.node.result)
                if text not in valid and view.is_valid(text):
                    valid[text] = own
        return valid

    def outputs(self, texts: Sequence[str], encoded: Encoded | None) -> list[list[Scored]]:
        return [
            [(text, own.score) for text, own in row.items()]
            for row in self.derivations(texts, encoded)
        ]

    def explain(self, text: str) -> str:
        """Each choice of the best output, with the words that a value was read from."""
        said, lines = self._input(text), []
        for best in list(self.derivations([text])[0].values())[:1]:
            for subject, (_, form, span, rule) in best.made:
                line = f"{subject} = {form.label}" if form.kind in VALUES else form.label
                if span and rule:
                    line = f'{line:40} read from "{said[span]}" as {rule.reader}'
                lines += [line] if form != END else []
        return "\n".join(lines)
