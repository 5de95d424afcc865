"""Layers, activations and losses, with the names and keywords of torch.nn.functional.

Those that draw random numbers take them from tenon.random's shared generator, unless they are given a `seed`.
"""

from .. import _table

_ACTIVATIONS = "elu gelu leaky_relu log_softmax one_hot relu selu sigmoid silu softmax softplus softsign tanh"

__getattr__, __dir__ = _table.complete(globals(), "neural networks", also=_ACTIVATIONS)
