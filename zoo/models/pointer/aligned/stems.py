"""Input words that the targets copy without their endings: "blessed" as `bless`."""

from collections import Counter
from collections.abc import Iterable

from zoo.models.pointer.words import WORD, Sentence

Stems = dict[str, str]
"""For a word in lower case, what a copy of it is written as."""

_SHORTEST, _LONGEST_ENDING = 3, 4
_OPEN_CLASS = 30
"""With fewer stems than this, each is met often enough to be learned as a symbol of its own."""


def induce_stems(pairs: Iterable[tuple[Sentence, str]], least_share: float) -> Stems:
    """From each input's words and its target. A stem may also be the word in another letter case.

    Args:
        least_share: Of the inputs that have a word, how many must have its stem in their target.
    """
    uses, votes = Counter[str](), Counter[tuple[str, str]]()
    for words, target in pairs:
        said, written = {word.text for word in words}, set(WORD.findall(target))
        uses.update({word.key for word in words})
        left = {text.casefold() for text in said - written}
        votes.update((key, text) for text in written - said for key in left if _is_stem(text, key))
    usual = (pair for pair in sorted(votes) if votes[pair] >= least_share * uses[pair[0]])
    stems = dict(usual)
    shortened = {stem for key, stem in stems.items() if stem.casefold() != key}
    return stems if len(shortened) >= _OPEN_CLASS else {}


def _is_stem(stem: str, key: str) -> bool:
    """Its last letter may change, as in "cried"."""
    fits = len(stem) >= _SHORTEST and 0 <= len(key) - len(stem) <= _LONGEST_ENDING
    return stem.casefold() == key or (fits and stem.isalpha() and key.startswith(stem[:-1].lower()))
