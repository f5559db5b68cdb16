"""A BERT's layers laid out for predicting on a CPU, where that about halves their time.

For one sentence, most of that time goes on calling modules and on a product that suits many rows.
Here query, key and value are one product, a change of low rank is added in beforehand, and oneDNN
multiplies. The arithmetic is still float32.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Product(NamedTuple):
    weight: Tensor
    """(outputs, inputs), stored by columns, which oneDNN reads faster."""
    bias: Tensor

    @classmethod
    def of(cls, *layers: Any) -> "Product":
        """With the layers' outputs side by side."""
        columns = torch.cat([layer.weight.T for layer in layers], 1).contiguous()
        return cls(columns.T, torch.cat([layer.bias for layer in layers]))

    def __call__(self, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


class Layer:
    def __init__(self, layer: Any) -> None:
        attention = layer.attention.self
        self.heads = attention.num_attention_heads
        self.attend = Product.of(attention.query, attention.key, attention.value)
        self.mix = Product.of(layer.attention.output.dense)
        self.widen = Product.of(layer.intermediate.dense)
        self.narrow = Product.of(layer.output.dense)
        self.norms = layer.attention.output.LayerNorm, layer.output.LayerNorm

    def __call__(self, x: Tensor, is_real: Tensor) -> Tensor:
        """`x` is (windows, pieces, width), and `is_real` (windows, 1, 1, pieces)."""
        parts = self.attend(x).view(*x.shape[:2], 3, self.heads, -1)
        queries, keys, values = parts.permute(2, 0, 3, 1, 4)
        seen = functional.scaled_dot_product_attention(queries, keys, values, is_real)
        x = self.norms[0](self.mix(seen.transpose(1, 2).flatten(2)).add_(x))
        return self.norms[1](self.narrow(functional.gelu(self.widen(x))).add_(x))


class LaidOut:
    """A copy of the weights as they were when it was made."""

    def __init__(self, bert: Any) -> None:
        self.embeddings = bert.embeddings
        self.layers = [Layer(layer) for layer in bert.encoder.layer]

    @staticmethod
    def suits(model: Any) -> bool:
        config, weight = model.config, model.get_input_embeddings().weight
        return (
            (config.model_type, getattr(config, "hidden_act", "")) == ("bert", "gelu")
            and not config.is_decoder
            and (weight.device.type, weight.dtype) == ("cpu", torch.float32)
            and not hasattr(weight, "ds_id")  # DeepSpeed gathers weights only as modules are called
            and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
            and torch.backends.mkldnn.is_available()
        )

    def __call__(self, ids: Tensor, real: Tensor) -> Sequence[Tensor]:
        """The states before the first layer and after each, as `hidden_states` has them."""
        states, is_real = [self.embeddings(ids)], real.bool()[:, None, None]
        for layer in self.layers:
            states.append(layer(states[-1], is_real))
        return states
