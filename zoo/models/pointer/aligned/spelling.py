"""Tokens to text, spaced and cased as the training targets are."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from zoo.models.pointer.aligned.notation import QUOTES, Pair, Role, Token, opener
from zoo.models.pointer.aligned.stems import Stems
from zoo.models.pointer.words import Word, join, shape

Contexts = list[tuple[str, ...]]
"""Descriptions of one place in a target, from the most general to the most specific."""
Rules = dict[tuple[str, ...], int]

_CASES: list[Callable[[str], str]] = [str, str.lower, str.upper, str.capitalize]
_INSIDE = "inside a copy"


@dataclass(frozen=True)
class Spelling:
    """The most specific rule wins. With none, a copy stays as the input has it."""

    gaps: Rules
    """1 where the spacing is the opposite of the input's."""
    cases: Rules

    @classmethod
    def induce(cls, pairs: Sequence[Pair]) -> "Spelling":
        gaps, cases = [], []
        for pair in pairs:
            for token, (glued, gap, case) in zip(pair.tokens, _places(pair), strict=True):
                if gap:
                    gaps.append((gap, [int(token.glued != glued)]))
                if case:
                    text = pair.words[token.position - 1].text
                    cases.append((case, [n for n, f in enumerate(_CASES) if f(text) == token.text]))
        inside = [gap for gap in gaps if gap[0][0][0] == _INSIDE]
        between = [gap for gap in gaps if gap[0][0][0] != _INSIDE]
        return cls(_fit(inside, needs_two_kinds=(1, 2, 3)) | _fit(between), _fit(cases))

    def write(self, pair: Pair, stems: Stems) -> str:
        written = []
        for token, (glued, gap, case) in zip(pair.tokens, _places(pair), strict=True):
            text = token.text
            if case:
                word = pair.words[token.position - 1]
                text = stems.get(word.key) or _CASES[_decide(self.cases, case)](word.text)
            written.append(Word(text, glued != _decide(self.gaps, gap)))
        return join(tuple(written))


def _decide(rules: Rules, contexts: Contexts) -> int:
    return next((rules[context] for context in reversed(contexts) if context in rules), 0)


def _fit(cases: list[tuple[Contexts, list[int]]], needs_two_kinds: Container[int] = ()) -> Rules:
    """Level by level, keep the rules that get more cases right than the coarser ones do.

    Cases of one kind share a vote, so that a common exception does not become the rule. A tie
    goes to the input's own spelling. At the levels in `needs_two_kinds`, one kind alone makes no
    rule: it is left to be an exception at a finer level.
    """
    kinds = Counter(_kind(contexts) for contexts, _ in cases)
    rules: Rules = {}
    right = [0 in answers for _, answers in cases]
    for level in range(len(cases[0][0]) if cases else 0):
        votes: dict[tuple[str, ...], dict[int, Fraction]] = defaultdict(
            lambda: defaultdict(Fraction)
        )
        already: dict[tuple[str, ...], Fraction] = defaultdict(Fraction)
        spoiled = set()  # where a coarser rule changes what should have stayed
        for (contexts, answers), was_right in zip(cases, right, strict=True):
            vote = Fraction(1, kinds[_kind(contexts)])
            for answer in answers:
                votes[contexts[level]][answer] += vote
            already[contexts[level]] += vote * was_right
            if 0 in answers and not was_right:
                spoiled.add(contexts[level])
        for context, counts in votes.items():
            if level in needs_two_kinds and sum(counts.values()) <= 1:
                continue
            is_tie = context in spoiled and counts[0] == already[context]
            if is_tie or (counts and max(counts.values()) > already[context]):
                rules[context] = max(sorted(counts), key=counts.__getitem__)
        for number, (contexts, answers) in enumerate(cases):
            if contexts[level] in rules:
                right[number] = rules[contexts[level]] in answers
    return rules


def _kind(contexts: Contexts) -> tuple[str, ...]:
    """The most specific context but one, which leaves out the word before a gap."""
    return contexts[-2]


def _places(pair: Pair) -> Iterator[tuple[bool, Contexts, Contexts]]:
    """For each token: whether the input glues it on, and the contexts of its gap and its case."""
    tokens, quoted, symbols = pair.tokens, False, ["", "", ""]
    for index, token in enumerate(tokens):
        glued, gap, case = False, [], []
        if index:
            before = tokens[index - 1]
            copies = before.role == token.role == Role.COPY
            if copies and token.position == before.position + 1:
                glued = pair.words[token.position - 1].glued
                after = pair.words[token.position].key if token.position < len(pair.words) else " "
                gap = _inside_copy(f"{glued} {quoted}", before.text, token.text, after)
            else:
                gap = _between(f"{quoted}", before, token)
        if token.role == Role.COPY:
            case = [("",), (f"{quoted}",), *(("after", *symbols[-n:]) for n in (1, 2, 3))]
        else:
            symbols.append(token.text)
            if token.role in (Role.OPEN, Role.CLOSE):
                quoted = token.role == Role.OPEN and token.text in QUOTES
        yield glued, gap, case


def _inside_copy(setting: str, left: str, right: str, after: str) -> Contexts:
    left, right = left.casefold(), right.casefold()
    a, b, c = (f"<{shape(text)}>" for text in (left, right, after))
    views = [("", "", ""), (a, b, ""), (a, b, c), (a, right, "*")]
    views += [(a, right, "*" if right.isalnum() else after), (left, right, after)]
    return [(_INSIDE, setting, *view) for view in views]


def _between(setting: str, left: Token, right: Token) -> Contexts:
    (a, first), (b, second) = _describe(left), _describe(right)
    views = [("", ""), ("", b), (a, ""), (a, b), (a, second), (first, b), (first, second)]
    return [(setting,), *((setting, *view) for view in views)]


def _describe(token: Token) -> tuple[str, str]:
    """Roughly and exactly."""
    if token.role == Role.COPY:
        return "<word>", "<copy>"
    if token.role == Role.OPEN:
        return f"<{opener(token.text)}{len(token.text) > 1}>", token.text
    return "<word>" if any(map(str.isalnum, token.text)) else f"<{token.text}>", token.text
