"""A batch's words without its padding."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

_BLOCK = 32  # few distinct shapes, since oneDNN compiles a kernel for each


class Packing:
    """Lays the rows of a (batch, length) mask end to end."""

    def __init__(self, mask: Tensor) -> None:
        self.places = mask.flatten().nonzero()[:, 0]
        lengths = mask.sum(1)
        self.spans = torch.stack([lengths.cumsum(0) - lengths, lengths], dim=1)
        """(batch, 2): each row's first place, and its length."""
        self.positions = self.pack(torch.arange(mask.shape[1]).expand_as(mask))
        """Of each place, within its own row."""

    def pack(self, ids: Tensor) -> Tensor:
        """(batch, length) to (words,), with a little padding at the end."""
        return F.pad(ids.flatten()[self.places], (0, -len(self.places) % _BLOCK))


def convolve_packed(
    convolve: Callable[[Tensor], Tensor], x: Tensor, spans: Tensor, before: int, after: int
) -> Tensor:
    """(words, inputs) to (words, outputs), by windows that reach so far before and after a word.

    Zeros are put between the rows, so that no window reaches into another example. `convolve`
    takes (1, before + length + after, inputs) to (1, length, outputs).
    """
    gap, words = max(before, after), torch.arange(len(x))
    rows = torch.bucketize(words, spans.sum(1), right=True)  # the padding is one more row
    places = words + gap * rows
    spaced = x.new_zeros(before + len(x) + gap * len(spans) + after, x.shape[1])
    spaced.index_copy_(0, before + places, x)
    return convolve(spaced[None]).squeeze(0).index_select(0, places)
