"""Building blocks. The exporter swaps Dense, Table, Bag and Attention for each precision's ONNX operators."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MASKED = -1e4  # an attention score that softmax turns into exactly 0, and that fits in float16


class Dense(nn.Module):
    """x @ weight + bias. With `heads`, x is (heads, n, inputs) and each head has a matrix of its own.

    Deep in BERT a few inputs grow so large that one int8 range would leave too few steps for the rest. A `smoothed`
    matrix has a range for each input, and int8 moves some of the large ones' size into its rows (SmoothQuant).
    """

    input_range: Tensor

    def __init__(
        self, inputs: int, outputs: int, *, heads: int = 0, bias: bool = True, gain: float = 1.0, smoothed: bool = False
    ) -> None:
        super().__init__()
        leading = (heads,) if heads else ()
        self.weight = nn.Parameter(torch.randn(*leading, inputs, outputs) * gain / inputs**0.5)
        self.bias = nn.Parameter(torch.zeros(outputs)) if bias else None
        # Measured when training ends. A fixed range keeps an int8 vector independent of its batch.
        self.register_buffer("input_range", torch.zeros(2, inputs) if smoothed else torch.zeros(2))

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight if self.bias is None else F.linear(x, self.weight.T, self.bias)

    def widen_range(self, x: Tensor) -> None:
        values = x.detach().float().reshape(-1, *self.input_range.shape[1:])
        self.input_range = torch.stack(torch.cat([self.input_range, values]).aminmax(dim=0))


class Projection(nn.Module):
    """An affine map. With `skip` it is stored as its difference from the identity, where it starts."""

    def __init__(self, inputs: int, outputs: int, skip: bool) -> None:
        super().__init__()
        self.dense = Dense(inputs, outputs, gain=0.0 if skip else 1.0)
        self.skip = skip

    def forward(self, x: Tensor) -> Tensor:
        return x + self.dense(x) if self.skip else self.dense(x)


class Table(nn.Module):
    """A vector for each id."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(rows, width) * 0.02)

    def forward(self, ids: Tensor) -> Tensor:
        return F.embedding(ids, self.weight)


class Bag(Table):
    """Weighted sums of rows: (n, length) ids and weights to (n, width), or flat ones cut at `offsets`."""

    def forward(self, ids: Tensor, weights: Tensor, offsets: Tensor | None = None) -> Tensor:  # type: ignore[override]
        return F.embedding_bag(ids, self.weight, offsets, mode="sum", per_sample_weights=weights.float())


class Mlp(nn.Module):
    """ReLU(W2 Dropout(ReLU(BN(W1 x)))), on (n, inputs) rows that are all real."""

    def __init__(self, inputs: int, hidden: int, outputs: int, dropout: float, gain: float = 1.0) -> None:
        super().__init__()
        self.first, self.norm = Dense(inputs, hidden), nn.BatchNorm1d(hidden)
        self.dropout, self.second = nn.Dropout(dropout), Dense(hidden, outputs, gain=gain)

    def forward(self, x: Tensor) -> Tensor:
        hidden, norm = self.first(x), self.norm
        # Fewer than two rows have no statistics of their own.
        learn = self.training and len(x) > 1
        hidden = F.batch_norm(hidden, norm.running_mean, norm.running_var, norm.weight, norm.bias, learn)
        return self.second(self.dropout(hidden.relu())).relu()


def is_real(lengths: Tensor, length: int) -> Tensor:
    """(n, length): which positions are not padding."""
    return torch.arange(length, dtype=lengths.dtype, device=lengths.device) < lengths[:, None]


class Attention(nn.Module):
    """Multi-head self-attention over packed (n, length, 3 * width) queries, keys and values."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def forward(self, packed: Tensor, lengths: Tensor) -> Tensor:
        query, key, value = packed.float().unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        mask = is_real(lengths, packed.shape[1])[:, None, None]
        with torch.autocast("cpu", enabled=False):  # on a CPU, matrices this small are faster in float32
            return F.scaled_dot_product_attention(query, key, value, mask).transpose(1, 2).flatten(2)


class Block(nn.Module):
    """What follows attention in a post-norm Transformer layer."""

    def __init__(self, width: int, feedforward: int, smoothed: bool) -> None:
        super().__init__()
        self.merge, self.attention_norm = Dense(width, width), nn.LayerNorm(width, 1e-12)
        self.expand = Dense(width, feedforward, smoothed=smoothed)
        self.contract = Dense(feedforward, width, smoothed=smoothed)
        self.output_norm = nn.LayerNorm(width, 1e-12)

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        x = self.attention_norm(x + self.merge(attended))
        return self.output_norm(x + self.contract(F.gelu(self.expand(x))))


class Layer(Block):
    """A Transformer encoder layer: (n, length, width) in and out."""

    def __init__(self, width: int, heads: int, feedforward: int, smoothed: bool = False) -> None:
        super().__init__(width, feedforward, smoothed)
        self.query_key_value, self.attention = Dense(width, 3 * width), Attention(heads)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return self.finish(x, self.attention(self.query_key_value(x), lengths))


class ClsLayer(Block):
    """The first row of a Layer's output: (n, length, width) to (n, width).

    With one query, the key and value matrices can be applied to it rather than to every token,
    so the cost hardly grows with the length.
    """

    def __init__(self, width: int, heads: int, feedforward: int, smoothed: bool) -> None:
        super().__init__(width, feedforward, smoothed)
        self.heads, self.head_width = heads, width // heads
        self.query = Dense(width, width, smoothed=smoothed)
        self.key = Dense(self.head_width, width, heads=heads, bias=False)
        self.value = Dense(width, self.head_width, heads=heads, bias=False)

    def forward(self, *groups: tuple[Tensor, Tensor]) -> Tensor:
        """Each group is x and its lengths. Groups may differ in length, and go through each matrix together."""
        first = torch.cat([x[:, 0] for x, _ in groups])
        queries = self.query(first).unflatten(-1, (self.heads, self.head_width)).transpose(0, 1)
        probes = self.key(queries).transpose(0, 1)  # (n, heads, width)
        shares = probes.split([x.shape[0] for x, _ in groups]) if len(groups) > 1 else [probes]
        pooled = torch.cat([_attend(own, *group) for own, group in zip(shares, groups, strict=True)])
        return self.finish(first, self.value(pooled.transpose(0, 1)).transpose(0, 1).flatten(1))


def _attend(probes: Tensor, x: Tensor, lengths: Tensor) -> Tensor:
    return torch.where(is_real(lengths, x.shape[1])[:, None], probes @ x.transpose(1, 2), MASKED).softmax(-1) @ x
