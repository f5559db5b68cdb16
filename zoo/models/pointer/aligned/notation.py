"""How the training targets use brackets and quotes, and which of their words are copies."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import NamedTuple

from zoo.models.pointer.aligned.stems import Stems
from zoo.models.pointer.words import WORD, Sentence, Word, is_glued

CLOSERS = {"(": ")", "[": "]", "{": "}", '"': '"', "'": "'"}
QUOTES = "\"'"
NEARLY_ALL = 0.9

_LABEL = re.compile(r"[^\W\d]\w*(?:[.:-]\w+)*")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)+")
# With fewer distinct words than this, each used often, a kind of word is a closed class.
_OPEN_CLASS = {"label": 10, "plain": 5, "quoted": 0}


class Role(IntEnum):
    END = 0
    COPY = 1
    WORD = 2
    OPEN = 3
    CLOSE = 4
    COMMA = 5


class Token(NamedTuple):
    """A piece of a target. An opening bracket and its label are one token."""

    text: str
    role: Role
    glued: bool = False
    position: int = 0
    """The input word that it copies or translates."""


class Pair(NamedTuple):
    words: Sentence
    tokens: tuple[Token, ...]


def opener(text: str) -> str:
    """The bracket or quote in an opening token."""
    return text[0] if text[0] in CLOSERS else text[-1]


@dataclass(frozen=True)
class Notation:
    marks: str
    """The opening brackets and quotes that give the targets structure. Others are text."""
    label_follows: bool
    """`(f x)` rather than `f(x)`."""
    symbols: dict[str, set[str]]
    """For each kind of word that may be copied, those that never are: inputs often lack them."""
    stems: Stems = field(default_factory=dict)

    @classmethod
    def induce(
        cls, pairs: Sequence[tuple[Sentence, str]], stems: Stems | None = None
    ) -> "Notation":
        marks = "".join(mark for mark in CLOSERS if _is_structure(mark, pairs))
        leading = sum(target.startswith(("(", "[", "{")) for _, target in pairs)
        notation = cls(marks, 2 * leading > len(pairs), {}, stems or {})
        uses: Counter[tuple[str, str]] = Counter()
        found: Counter[tuple[str, str]] = Counter()
        for words, target in pairs:
            keys = notation._copies(words)
            for token, kind in notation._pieces(words, target):
                uses[kind, key := token.text.casefold()] += 1
                found[kind, key] += key in keys
        symbols = {}
        for kind, least in _OPEN_CLASS.items():
            own = {word: count for (k, word), count in uses.items() if k == kind}
            copies = {
                word for word, count in own.items() if found[kind, word] >= NEARLY_ALL * count
            }
            if len(copies) >= least or sum(own[word] for word in copies) < 3 * len(copies):
                symbols[kind] = own.keys() - copies
        return replace(notation, symbols=symbols)

    def read(self, words: Sentence, target: str) -> tuple[Token, ...]:
        """The target's tokens, not yet aligned. A copy of a stem has its whole word as its text."""
        keys = self._copies(words)
        tokens: list[Token] = []
        waiting = False  # the last token is a label, and its bracket comes next
        for token, kind in self._pieces(words, target):
            key = token.text.casefold()
            if key in keys and kind in self.symbols and key not in self.symbols[kind]:
                text = token.text if keys[key].key == key else keys[key].text
                tokens.append(Token(text, Role.COPY, token.glued))
            elif waiting or (kind == "label" and self.label_follows):
                first = tokens.pop()
                text = first.text + ("" if token.glued else " ") + token.text
                tokens.append(Token(text, Role.OPEN, first.glued))
                waiting = False
            else:
                tokens.append(token)
                waiting = kind == "label"
        return tuple(tokens)

    def _copies(self, words: Sentence) -> dict[str, Word]:
        """What each word would be copied as, in lower case."""
        return {self.stems.get(word.key, word.key).casefold(): word for word in words}

    def _pieces(self, words: Sentence, target: str) -> Iterator[tuple[Token, str]]:
        """Each piece with its kind: label, plain, quoted, or mark."""
        brackets = tuple(mark for mark in self.marks if mark not in QUOTES)
        closers = [CLOSERS[bracket] for bracket in brackets]
        source = "".join(word.key for word in words)
        quote, end = "", 0
        while found := WORD.search(target, end):
            start, text, role, kind = found.start(), found[0], Role.WORD, "plain"
            if text in self.marks and text in QUOTES and _delimits(target, start, quote):
                role, kind, quote = (Role.CLOSE, "mark", "") if quote else (Role.OPEN, "mark", text)
            elif quote:
                kind = "quoted"
            elif text in brackets or text in closers:
                role, kind = Role.OPEN if text in brackets else Role.CLOSE, "mark"
            elif text == ",":
                role = Role.COMMA
            elif self.label_follows and target.endswith(brackets, 0, start):
                if label := _LABEL.match(target, start):
                    text, kind = label[0], "label"
            else:
                name = _DOTTED_NAME.match(target, start)
                text = name[0] if name and name[0].casefold() not in source else text
                after = target[start + len(text) : start + len(text) + 2].lstrip()
                if not self.label_follows and _LABEL.match(text) and after.startswith(brackets):
                    kind = "label"
            end = start + len(text)
            yield Token(text, role, is_glued(target, start)), kind


def _delimits(text: str, index: int, open_quote: str = "") -> bool:
    """Whether this quotation mark opens or closes a string, unlike the one in O'Brien."""
    before, mark, after = text[index - 1 : index], text[index], text[index + 1 : index + 2]
    apostrophe = mark == "'" and before.isalnum() and after.isalnum()
    return open_quote in ("", mark) and before != "\\" and not apostrophe


def _is_structure(mark: str, pairs: Sequence[tuple[Sentence, str]]) -> bool:
    """Whether the targets pair this mark up, and do not merely repeat the input's."""
    users = paired = own = 0
    for words, target in pairs:
        if mark in QUOTES:
            count = sum(_delimits(target, found.start()) for found in re.finditer(mark, target))
            balanced = count % 2 == 0
        else:
            count = target.count(mark)
            balanced = count == target.count(CLOSERS[mark])
        if count:
            users += 1
            paired += balanced
            own += count > sum(word.text == mark for word in words)
    return paired >= NEARLY_ALL * users and own > (1 - NEARLY_ALL) * users
