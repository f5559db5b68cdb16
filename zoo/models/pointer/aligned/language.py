"""All that the parser learns from the pairs without gradients."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from zoo.base.contract import Progress, T, unwatched
from zoo.models.pointer.aligned.alignment import Lexicon, align, induce_lexicon
from zoo.models.pointer.aligned.habits import Habits
from zoo.models.pointer.aligned.notation import NEARLY_ALL, Notation, Pair
from zoo.models.pointer.aligned.spelling import Spelling
from zoo.models.pointer.aligned.stems import induce_stems
from zoo.models.pointer.aligned.transitions import Transitions
from zoo.models.pointer.words import split, traits

_SAMPLE = 2000
"""The most pairs that the lexicon and the spelling are learned from."""
_CELLS = 4_000_000
"""A limit on the (pair, token, word) table that the lexicon is learned on."""


@dataclass(frozen=True)
class Language:
    notation: Notation
    lexicon: Lexicon
    spelling: Spelling
    transitions: Transitions
    habits: Habits
    traits: dict[str, int]
    """How many inputs have each."""

    @classmethod
    def induce(
        cls,
        texts: Sequence[tuple[str, str]],
        earlier: "Language | None" = None,
        progress: Progress = unwatched,
    ) -> "Language":
        """The actions and traits of an `earlier` language keep their numbers."""
        inputs = [(split(source), target) for source, target in dict.fromkeys(texts)]
        stems = (earlier.notation.stems if earlier else {}) | induce_stems(inputs, NEARLY_ALL)
        notation = Notation.induce(_at_most(inputs, 2 * _SAMPLE), stems)
        pairs = [Pair(w, notation.read(w, target)) for w, target in progress(inputs, "Reading")]
        sample = _sample(pairs)
        lexicon = induce_lexicon(sample)
        spelling = Spelling.induce([align(pair, lexicon) for pair in sample])
        transitions = Transitions.induce(pairs, lexicon)
        counts = Counter(earlier.traits if earlier else {})
        for words, _ in inputs:
            counts.update(dict.fromkeys((trait for word in words for trait in traits(word)), 1))
        if earlier:
            transitions = earlier.transitions.then(transitions)
        habits = Habits.induce(pairs, earlier.habits if earlier else None)
        return cls(notation, lexicon, spelling, transitions, habits, dict(counts))

    def pair(self, source: str, target: str) -> Pair:
        words = split(source)
        return align(Pair(words, self.notation.read(words, target)), self.lexicon)

    def write(self, pair: Pair) -> str:
        return self.spelling.write(pair, self.notation.stems)

    def as_builtins(self) -> dict[str, Any]:
        return {
            name: {f.name: getattr(value, f.name) for f in fields(value)}
            if name in _PARTS
            else value
            for name, value in vars(self).items()
        }

    @classmethod
    def from_builtins(cls, saved: dict[str, Any]) -> "Language":
        return cls(**saved | {name: part(**saved[name]) for name, part in _PARTS.items()})


_PARTS = {"notation": Notation, "spelling": Spelling, "transitions": Transitions, "habits": Habits}


def _at_most(items: list[T], count: int) -> list[T]:
    return random.Random(0).sample(items, min(len(items), count))


def _sample(pairs: list[Pair]) -> list[Pair]:
    """At random, without the longest pairs if they would make the table too large."""
    sample = _at_most(pairs, _SAMPLE)
    sample.sort(key=lambda pair: len(pair.words) * len(pair.tokens))
    words = tokens = 0
    for count, pair in enumerate(sample):
        words, tokens = max(words, len(pair.words)), max(tokens, len(pair.tokens))
        if count and count * words * tokens > _CELLS:
            return sample[:count]
    return sample
