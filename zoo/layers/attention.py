"""Attention and positions. B batch, H heads, T queries, S keys, D channels of a head."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from zoo.kernels import sequences
from zoo.layers.cache import Cache


def padding_bias(mask: Tensor) -> Tensor:
    """0 where the mask is True and -inf elsewhere, to add to attention scores."""
    return torch.where(mask, 0.0, -torch.inf)


def causal_bias(start: int, length: int, device: torch.device) -> Tensor | None:
    """(T, start + T). A single step may see everything before it, and needs none."""
    if length == 1:
        return None
    return torch.full((length, start + length), -torch.inf, device=device).triu(start + 1)


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(positions, width): their sines, then their cosines."""
    angles = positions[:, None] * torch.logspace(0, -4, width // 2, device=positions.device)
    return torch.cat([angles.sin(), angles.cos()], dim=1)


def dot_attention(query: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
    """(B, S) weights of a (B, width) query on (B, S, width) keys."""
    return torch.baddbmm(bias[:, None], query[:, None], keys.mT)[:, 0].softmax(-1)


def weighted_sum(weights: Tensor, values: Tensor) -> Tensor:
    """(B, S) and (B, S, width) to (B, width)."""
    return torch.bmm(weights[:, None], values)[:, 0]


class _MultiHead(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.dropout = heads, dropout
        self.output = _projection(width, 1)

    def _split(self, x: Tensor, parts: int) -> Tensor:
        """(B, T, parts * width) to (B, parts, H, T, D)."""
        return x.unflatten(-1, (parts, self.heads, -1)).permute(0, 2, 3, 1, 4)

    def _attend(self, query: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        mixed = F.scaled_dot_product_attention(query, keys, values, bias, dropout)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def _by_position(self, x: Tensor, parts: int) -> Tensor:
        """(..., parts * width) to (positions, parts, H, D)."""
        return x.view(-1, parts, self.heads, x.shape[-1] // (parts * self.heads))


class SelfAttention(_MultiHead):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.project = _projection(width, 3)

    def forward(self, x: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        if cache.own:
            parts = self._by_position(self.project(x), 3)
            mixed = sequences.dot_attention(None, parts, cache.own, self.dropout)
            return self.output(mixed.view(x.shape))
        query, keys, values = self._split(self.project(x), 3).unbind(1)
        return self._attend(query, cache.extend(keys), cache.extend(values), bias)


class RelativeSelfAttention(SelfAttention):
    """Scores content and signed distance separately, as Transformer-XL does."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.distance = _projection(width, 1)
        self.content_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.distance_bias = nn.Parameter(torch.zeros(heads, 1, width // heads))

    def forward(self, x: Tensor, bias: Tensor | None, cache: Cache) -> Tensor:
        if cache.own:
            parts = self._by_position(self.project(x), 3)
            query = parts[:, 0]
            longest = int(cache.own.keys[:, 1].max())
            table = self._distances(1 - longest, longest, x)
            further = torch.einsum("nhd,rhd->nhr", query + self.distance_bias[:, 0], table)
            query = query + self.content_bias[:, 0]
            mixed = sequences.dot_attention(query, parts, cache.own, self.dropout, further)
            return self.output(mixed.view(x.shape))
        query, keys, values = self._split(self.project(x), 3).unbind(1)
        keys, values = cache.extend(keys), cache.extend(values)
        queries, total = x.shape[1], keys.shape[2]
        table = self._distances(1 - total, queries, x)
        by_distance = torch.einsum("bhtd,rhd->bhtr", query + self.distance_bias, table)
        steps = torch.arange(total, device=x.device)
        index = steps - steps[:queries, None] + queries - 1  # (T, S)
        scores = by_distance.gather(3, index.expand(len(x), self.heads, -1, -1))
        scores = scores if bias is None else scores + bias
        return self._attend(query + self.content_bias, keys, values, scores)

    def _distances(self, first: int, end: int, x: Tensor) -> Tensor:
        """(end - first, H, D): a key for each value of key position minus query position."""
        table = self.distance(sinusoids(torch.arange(first, end, device=x.device), x.shape[-1]))
        return table.unflatten(1, (self.heads, -1)) * (x.shape[-1] // self.heads) ** -0.5


class CrossAttention(_MultiHead):
    """Attends to the state's "memory", (B, S, width), under its "bias", (B, 1, 1, S)."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__(width, heads, dropout)
        self.query = _projection(width, 1)
        self.project = _projection(width, 2)

    def forward(self, x: Tensor, cache: Cache) -> Tensor:
        memory = cache.state["memory"]
        if cache.cross:
            query = self._by_position(self.query(x), 1).squeeze(1)
            parts = self._by_position(self.project(memory), 2)
            mixed = sequences.dot_attention(query, parts, cache.cross, self.dropout)
            return self.output(mixed.view(x.shape))
        bias = cache.state["bias"]
        keys, values = cache.once(lambda: self._split(self.project(memory), 2)).unbind(1)
        query = self._split(self.query(x), 1).squeeze(1)
        cache.show_attention(lambda: (query @ keys.mT / query.shape[-1] ** 0.5 + bias).softmax(-1))
        return self._attend(query, keys, values, bias)


def _projection(width: int, parts: int) -> nn.Linear:
    """`parts` square Xavier-uniform maps in one matrix product."""
    layer = nn.Linear(width, parts * width, bias=False)
    nn.init.uniform_(layer.weight, -((3 / width) ** 0.5), (3 / width) ** 0.5)
    return layer
