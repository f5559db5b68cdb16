"""The encoder, the networks and the search together: pairs to a loss, and texts to parses."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from datamodules.errors import require
from datamodules.example import Example
from datamodules.marks import UNFINISHED
from zoo.base.contract import Scored
from zoo.models.pointer.aligned.language import Language
from zoo.models.pointer.aligned.network import Memory, Network
from zoo.models.pointer.aligned.notation import CLOSERS, QUOTES, Pair, Role, Token
from zoo.models.pointer.aligned.recombination import recombine
from zoo.models.pointer.aligned.search import Hypothesis, Search
from zoo.models.pointer.aligned.transitions import COPY, State
from zoo.models.pointer.encoder import Encoded, PretrainedEncoder
from zoo.models.pointer.settings import Settings
from zoo.models.pointer.traits import Traits
from zoo.models.pointer.words import Sentence, join, split

_LONGEST_OUTPUT = 1000
_SEARCHED_WORDS = 1500
"""Inputs are searched together up to this many words, padding included."""
_RECOMBINED = 3000
_ENOUGH_PAIRS = 5000
"""With more than this, a run has no time for made-up ones."""


class Parse(NamedTuple):
    text: str
    score: float
    """A log score, at most about 0."""
    pair: Pair
    """With the alignment of its best derivation."""
    finished: bool

    @property
    def output(self) -> str:
        return self.text if self.finished else f"{self.text} {UNFINISHED}".lstrip()


class Parser(nn.Module):
    def __init__(
        self, language: Language, encoder: PretrainedEncoder | None, settings: Settings
    ) -> None:
        super().__init__()
        self.language, self.encoder, self.settings = language, encoder, settings
        self.traits = Traits(language.traits, 0.5 if encoder and encoder.tuned else 0.0)
        self._aligned: dict[tuple[str, str], Pair] = {}
        self.network = Network(
            len(self.traits),
            encoder.width if encoder else 0,
            len(language.transitions.actions),
            settings.members,
            settings.width,
            settings.dropout,
        )

    def rates(self) -> dict[float, nn.Module]:
        """The network's weights, by their share of the learning rate."""
        return {1.0: self.network}

    def training_data(self, train: Sequence[Example], seed: int) -> Sequence[Example]:
        share, language = self.settings.recombined_share, self.language
        if not share or language.transitions.transcribes or len(train) > _ENOUGH_PAIRS:
            return train
        real = [self._pair(*texts) for texts in dict.fromkeys(own[:2] for own in train)]
        made = {
            (join(pair.words), language.write(pair)): pair
            for pair in recombine(real, _RECOMBINED, language.transitions.transcribes, seed)
        }
        self._aligned = made | self._aligned
        copies = max(1, round(len(made) * (1 - share) / share / len(train)))
        count = round(copies * len(train) * share / (1 - share))
        return [*train] * copies + [Example(*texts) for texts in made][:count]

    def _pair(self, source: str, target: str) -> Pair:
        if (source, target) not in self._aligned:
            pair = self.language.pair(source, target)
            unknown = self.language.transitions.unwritable(pair)
            require(
                not unknown,
                f"This model has no weights for {', '.join(map(repr, unknown))} in {target!r}. "
                "To train it on other data, start a new one from it with --init.",
            )
            self._aligned[source, target] = pair
        return self._aligned[source, target]

    def _read(self, sentences: Sequence[Sentence], encoded: Encoded | None = None) -> Memory:
        known = self.traits(sentences)
        lengths = torch.tensor([len(words) for words in sentences], device=known.device)
        return self.network.read(
            known, self.encoder(sentences, encoded) if self.encoder else None, lengths
        )

    def loss(self, texts: Sequence[tuple[str, str]]) -> Tensor:
        """The negative log chance of a pair's moves and tags, as a mean over pairs and members."""
        pairs = [self._pair(*own) for own in texts]
        memory = self._read([pair.words for pair in pairs])
        moves, tags = (torch.from_numpy(a).to(memory.words.device) for a in self._lessons(pairs))
        features, (actions, positions, real) = moves[..., :6], moves[..., 6:].unbind(-1)
        rows = torch.arange(len(pairs), device=moves.device)
        cursors = features[..., 3, None] == torch.arange(tags.shape[1], device=moves.device)
        used = cursors.cumsum(1) > 0
        used[..., 0] = False
        where, states, _ = self.network.point(memory, rows, features, used, None)
        row, move = real.nonzero(as_tuple=True)
        actions, positions = actions[row, move], positions[row, move]
        what = self.network.choose(memory, states[:, row, move], row, positions)
        total = where[:, row, move, positions].sum()
        total = total + what[:, torch.arange(len(row), device=row.device), actions].sum()
        row, word = (tags >= 0).nonzero(as_tuple=True)
        total = total + memory.tags[:, row, word, tags[row, word]].sum()
        return -total / (len(pairs) * self.settings.members)

    def _lessons(self, pairs: Sequence[Pair]) -> tuple[np.ndarray, np.ndarray]:
        """(pairs, moves, 9) features, action, position and 1; (pairs, positions) tags or -1."""
        transitions = self.language.transitions
        moves = np.zeros((len(pairs), max(len(pair.tokens) for pair in pairs) + 1, 9), np.int64)
        tags = np.full((len(pairs), max(len(pair.words) for pair in pairs) + 2), -1)
        for row, pair in enumerate(pairs):
            state, steps, fates = State(), [], dict[int, int]()
            for action, position in transitions.moves(pair):
                steps.append((*state.features(), action, position, 1))
                if transitions.actions[action].takes:
                    fates.setdefault(position, transitions.tag(state, action))
                state = transitions.advance(state, action, position)
            moves[row, : len(steps)] = steps
            tags[row, 1 : len(pair.words) + 1] = [
                fates.get(at, 0) for at in range(1, len(pair.words) + 1)
            ]
        return moves, tags

    @cached_property
    def _search(self) -> Search:
        """Kept, for the tables that it builds as it goes."""
        settings = self.settings
        return Search(
            self.network,
            self.language.transitions,
            self.language.habits,
            settings.beam,
            settings.margin,
            settings.tagger_weight,
            self._nesting_cost,
        )

    @torch.inference_mode()
    def parse(self, texts: Sequence[str], encoded: Encoded | None = None) -> list[list[Parse]]:
        """For each text its parses, best first: at least one."""
        search, transitions = self._search, self.language.transitions
        sentences = [split(text) for text in texts]
        waiting = sorted(dict.fromkeys(sentences), key=len, reverse=True)
        parses: dict[Sentence, list[Parse]] = {}
        while waiting:
            size = max(1, _SEARCHED_WORDS // (len(waiting[0]) + 2))
            batch, waiting = waiting[:size], waiting[size:]
            limits = [
                min(_LONGEST_OUTPUT, math.ceil(2 * transitions.stretch * (len(words) + 1)))
                for words in batch
            ]
            found = search(self._read(batch, encoded), limits, [self._uncopyable(w) for w in batch])
            parses |= {words: self._write(words, h) for words, h in zip(batch, found, strict=True)}
        return [parses[words] for words in sentences]

    def outputs(self, texts: Sequence[str], encoded: Encoded | None) -> list[list[Scored]]:
        return [
            [(own.output, min(own.score, 0)) for own in row] for row in self.parse(texts, encoded)
        ]

    def explain(self, text: str) -> str:
        """The output's tokens, indented, each with the input word that it came from."""
        words, tokens = self.parse([text])[0][0].pair
        lines, depth = [], 0
        for token in tokens:
            depth -= token.role == Role.CLOSE
            how = "copied from" if token.role == Role.COPY else "from"
            origin = f'{how} word {token.position}, "{words[token.position - 1].text}"'
            line = "  " * depth + token.text
            lines.append(f"{line:40} {origin}" if token.position else line)
            depth += token.role == Role.OPEN
        return "\n".join(lines)

    @property
    def _nesting_cost(self) -> float:
        """Only a transcript can do without a bracket, and still account for every word."""
        return self.settings.nesting_cost * self.language.transitions.transcribes

    def _uncopyable(self, words: Sentence) -> set[tuple[int, str]]:
        """Each (position, open bracket or quote) at which a copy would read as structure."""
        marks, barred = self.language.notation.marks, set[tuple[int, str]]()
        if self.language.transitions.transcribes:
            return barred
        for at, (text, glued) in enumerate(words, 1):
            if text == "'" and glued and at < len(words) and words[at].glued:  # as in O'Brien
                continue
            if any(text in (mark, CLOSERS[mark]) for mark in marks):
                barred |= {(at, m) for m in ("", *marks) if m in ("", text) or m not in QUOTES}
        return barred

    def _write(self, words: Sentence, hypotheses: list[Hypothesis]) -> list[Parse]:
        """Derivations of one text add up."""
        actions, parses = self.language.transitions.actions, dict[str, Parse]()
        for hypothesis in hypotheses:
            tokens = []
            for action, position in hypothesis.moves[: -1 if hypothesis.finished else None]:
                text, role, takes = actions[action]
                text = words[position - 1].text if action == COPY else text
                tokens.append(Token(text, Role(role), position=position * takes))
            pair = Pair(words, tuple(tokens))
            text = self.language.write(pair)
            if text in parses:
                score = float(np.logaddexp(parses[text].score, hypothesis.score))
                parses[text] = parses[text]._replace(score=score)
            else:
                parses[text] = Parse(text, hypothesis.score, pair, hypothesis.finished)
        ranked = sorted(parses.values(), key=lambda parse: -parse.score)
        # The cost of nesting ranks the parses, but is no reason to doubt the best one.
        refund = self._nesting_cost * _deep_brackets(ranked[0].pair)
        return [parse._replace(score=parse.score + refund) for parse in ranked]


def _deep_brackets(pair: Pair) -> int:
    depth = count = 0
    for token in pair.tokens:
        count += token.role == Role.OPEN and depth >= 2
        depth += (token.role == Role.OPEN) - (token.role == Role.CLOSE)
    return count
