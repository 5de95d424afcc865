"""Layers, activations and losses, with the names and keywords of torch.nn.functional.

Those that draw random numbers take them from tenon.random's shared generator, unless they are given a `seed`.
"""

from .. import _table
from .._core import Array, call
from .._gradient import recording

__all__ = ["batch_norm"]

_ACTIVATIONS = "elu gelu leaky_relu log_softmax one_hot relu selu sigmoid silu softmax softplus softsign tanh"


def batch_norm(
    input: Array,
    running_mean: Array | None,
    running_var: Array | None,
    weight: Array | None = None,
    bias: Array | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Array:
    """Normalises each channel. In training it uses the batch's statistics, and moves the running ones towards them."""
    result = call("batch_norm", input, running_mean, running_var, weight, bias, training, momentum, eps)
    if training and running_mean is not None and running_var is not None:
        with recording(False):
            batch, axes = input.astype(running_mean.dtype), (0, *range(2, input.ndim))
            running_mean += momentum * (batch.mean(axes) - running_mean)
            running_var += momentum * (batch.var(axes, ddof=1) - running_var)
    return result


__getattr__, __dir__ = _table.complete(globals(), "neural networks", also=_ACTIVATIONS)
