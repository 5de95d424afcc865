"""The gradient of an LSTM's sum of squared outputs, by its input, its two weights and its bias, end to end."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from harness import Array, Bench


def gradient(inputs: Sequence[Array]) -> Array:
    """By backpropagation through time, in f64."""
    x, from_input, from_state, bias = (array.astype(np.float64) for array in inputs)
    h = c = np.zeros((x.shape[1], from_state.shape[1]))
    steps = []
    for projected in x @ from_input.T + bias:
        gates = np.split(projected + h @ from_state.T, 4, axis=1)
        i, f, o = (1 / (1 + np.exp(-gates[k])) for k in (0, 1, 3))
        g, old_h, old_c = np.tanh(gates[2]), h, c
        c = f * c + i * g
        h = o * np.tanh(c)
        steps.append((old_h, old_c, i, f, g, o, np.tanh(c)))

    by_h = by_c = np.zeros_like(h)
    by_gates = np.empty((*x.shape[:2], len(bias)))
    for t, (_, old_c, i, f, g, o, squashed) in reversed(list(enumerate(steps))):
        by_h = by_h + 2 * o * squashed
        by_c = by_c + by_h * o * (1 - squashed**2)
        parts = by_c * g * i * (1 - i), by_c * old_c * f * (1 - f), by_c * i * (1 - g**2), by_h * squashed * o * (1 - o)
        by_gates[t] = np.hstack(parts)
        by_h, by_c = by_gates[t] @ from_state, by_c * f
    by_weights = (np.tensordot(by_gates, factor, ([0, 1], [0, 1])) for factor in (x, [step[0] for step in steps]))
    return np.concatenate([part.ravel() for part in (by_gates @ from_input, *by_weights, by_gates.sum((0, 1)))])


def in_torch(bench: Bench, inputs: Sequence[Array]) -> Callable[[], Any]:
    """With torch.nn.LSTM, which is cuDNN's or oneDNN's own."""
    torch = bench.torch
    x, *weights = map(bench.to_torch, inputs)
    lstm = torch.nn.LSTM(x.shape[2], weights[1].shape[1], device=x.device)
    with torch.no_grad():
        for parameter, value in zip(lstm.parameters(), [*weights, 0 * weights[2]], strict=True):
            parameter.copy_(value)
    wanted = [x.requires_grad_(), *list(lstm.parameters())[:3]]
    return lambda: torch.cat([part.ravel() for part in torch.autograd.grad(lstm(x)[0].square().sum(), wanted)])
