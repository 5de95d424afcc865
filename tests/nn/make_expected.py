"""Writes expected.safetensors: what PyTorch computes for each case below, in f64. Run it after changing a case.

A case is an expression that reads the same to Python, over torch.nn.functional, and to tn_expr. The file holds each
result and the gradient of every float input, and its metadata holds the expressions and how to make their inputs.
"""

import math
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as functional
from safetensors.torch import save_file
from torch.nn.utils import rnn

# An input is NAME:KIND:SHAPE. Its kind is a letter of VALUES. Its elements are multiples of 1/64, exact in every type.
VALUES = {
    "r": lambda n: (n % 256 - 128) / 64,  # real
    "t": lambda n: (n % 3).double(),  # with many ties
    "p": lambda n: (n % 63 + 1) / 64,  # a probability
    "i": lambda n: n % 5,  # an index
    "m": lambda n: n % 3 > 0,  # a mask
}

# Those that start with a star also run on OpenCL in the short suite.
CASES = """
linear(x, w) | x:r:2,3,5 w:r:4,5
linear(x, w, b) | x:r:5 w:r:3,5 b:r:3
linear(x, w) | x:r:3,5 w:r:5
conv1d(x, w, b, stride=2, padding=3, dilation=2, groups=2) | x:r:2,4,9 w:r:6,2,3 b:r:6
conv1d(x, w, padding='same') | x:r:3,7 w:r:2,3,4
conv2d(x, w) | x:r:3,4,5 w:r:2,3,4,5
*conv2d(x, w, b, stride=(2, 3), padding=(1, 2), dilation=(2, 1), groups=2) | x:r:2,6,7,5 w:r:4,3,2,3 b:r:4
conv2d(x, w, padding='same', dilation=(1, 3)) | x:r:1,2,5,6 w:r:3,2,2,2
*conv2d(x, w, stride=2, padding=1) | x:r:2,4,6,4 w:r:8,4,3,3
conv2d(x, w, stride=(3, 2), padding=(0, 3), groups=2) | x:r:1,4,6,4 w:r:2,2,2,1
conv2d(x, w, b, groups=2) | x:r:2,8,3,2 w:r:8,4,1,1 b:r:8
conv2d(x, w, stride=2) | x:r:1,8,4,5 w:r:8,8,1,1
*conv2d(x, w, b, stride=2, padding=1, groups=4) | x:r:2,4,5,6 w:r:4,1,3,3 b:r:4
conv2d(x, w, padding=(2, 0), dilation=2, groups=3) | x:r:2,3,4,5 w:r:6,1,3,2
conv_transpose2d(x, w, b, stride=2, padding=1, output_padding=1) | x:r:2,3,3,2 w:r:3,2,3,3 b:r:2
conv_transpose2d(x, w, stride=(3, 1), padding=(0, 2), output_padding=(2, 1), groups=2, dilation=2) | x:r:4,2,4 w:r:4,3,2,3
conv_transpose2d(x, w, stride=2, groups=3) | x:r:1,3,3,2 w:r:3,1,2,3
max_pool2d(x, 2) | x:t:2,3,4,6
max_pool2d(x, (2, 3)) | x:t:3,5,7
*max_pool2d(x, 3, stride=2, padding=1) | x:t:2,4,7,6
max_pool2d(x, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(2, 3), ceil_mode=True) | x:t:1,2,8,7
max_pool2d(x, 2, stride=3, padding=1, ceil_mode=True) | x:r:1,2,5,4
max_pool2d(x, 3, stride=1) | x:r:1,1,4,5
avg_pool2d(x, (2, 3)) | x:r:2,2,4,6
avg_pool2d(x, 3, stride=2) | x:r:2,6,5
avg_pool2d(x, 3, stride=2, padding=1, ceil_mode=True) | x:r:1,2,6,7
avg_pool2d(x, (3, 2), stride=2, padding=1, ceil_mode=True, count_include_pad=False) | x:r:1,2,6,5
avg_pool2d(x, 2, ceil_mode=True, divisor_override=3) | x:r:1,2,5,3
adaptive_avg_pool2d(x, 1) | x:r:2,3,5,3
adaptive_avg_pool2d(x, (3, 5)) | x:r:2,2,7,3
adaptive_avg_pool2d(x, (None, 2)) | x:r:2,3,5
batch_norm(x, None, None, w, b, training=True) | x:r:3,2,3,5 w:r:2 b:r:2
batch_norm(x, None, None, training=True, eps=0.1) | x:r:5,3
batch_norm(x, M, V, w, b) | x:r:2,3,5 M:r:3 V:p:3 w:r:3 b:r:3
layer_norm(x, (3, 5), w, b) | x:r:2,3,5 w:r:3,5 b:r:3,5
layer_norm(x, (7,), eps=0.01) | x:r:7
group_norm(x, 2, w, b) | x:r:2,6,3,2 w:r:6 b:r:6
group_norm(x, 1, eps=0.1) | x:r:2,3
rms_norm(x, (5,), w, eps=1e-3) | x:r:2,3,5 w:r:5
rms_norm(x, (3, 5)) | x:r:2,3,5
dropout(x, 0.5, training=False) | x:r:5
dropout(x, 1.0) | x:r:5
embedding(I, w) | I:i:3,4 w:r:6,3
embedding(I, w, padding_idx=-3, scale_grad_by_freq=True) | I:i:11 w:r:5,2
embedding(I, W, max_norm=2.0, norm_type=1.0) | I:i:7 W:r:6,3
scaled_dot_product_attention(q, k, v) | q:r:2,2,3,5 k:r:2,1,4,5 v:r:2,1,4,3
scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3) | q:r:2,3,4 k:r:2,5,4 v:r:2,5,2
scaled_dot_product_attention(q, k, v, attn_mask=M) | q:r:2,9,3 k:r:2,2,3 v:r:2,2,2 M:m:9,2
scaled_dot_product_attention(q, k, v, attn_mask=m, enable_gqa=True) | q:r:1,4,3,2 k:r:1,2,5,2 v:r:1,2,5,3 m:r:3,5
cross_entropy(x, I) | x:r:7,5 I:i:7
cross_entropy(x, I) | x:r:5 I:i:
cross_entropy(x, I, W, ignore_index=2, label_smoothing=0.2) | x:r:3,5,2,3 I:i:3,2,3 W:p:5
cross_entropy(x, I, ignore_index=0, reduction='none') | x:r:3,6,4 I:i:3,4
cross_entropy(x, I, reduction='sum', label_smoothing=1.0) | x:r:4,5 I:i:4
cross_entropy(x, p) | x:r:3,4 p:p:3,4
cross_entropy(x, p, W, label_smoothing=0.1) | x:r:2,3,5 p:p:2,3,5 W:p:3
cross_entropy(x, p, reduction='none') | x:r:2,3,2 p:p:2,3,2
nll_loss(x, I, W, ignore_index=1) | x:r:4,5,3 I:i:4,3 W:p:5
nll_loss(x, I, reduction='none') | x:r:6,5 I:i:6
binary_cross_entropy(x, y, W) | x:p:3,5 y:p:3,5 W:p:5
binary_cross_entropy(x, y, reduction='none') | x:p:7 y:p:7
binary_cross_entropy_with_logits(x, y, W, reduction='sum', pos_weight=P) | x:r:3,5 y:p:3,5 W:p:3,1 P:p:5
binary_cross_entropy_with_logits(x, y) | x:t:9 y:p:9
mse_loss(x, y) | x:r:3,5 y:r:3,5
mse_loss(x, y, weight=W) | x:r:7 y:r:7 W:p:7
l1_loss(x, y, reduction='sum') | x:t:3,5 y:t:3,5
l1_loss(x, y, weight=W) | x:r:7 y:r:7 W:p:7
huber_loss(x, y, reduction='none', delta=0.75) | x:r:3,5 y:r:3,5
huber_loss(x, y, weight=W) | x:t:9 y:t:9 W:p:9
conv3d(x, w, b, stride=(2, 1, 2), padding=(2, 1, 0), dilation=(2, 1, 1), groups=2) | x:r:2,4,5,3,4 w:r:2,2,2,3,2 b:r:2
conv3d(x, w, padding='same') | x:r:2,3,3,2 w:r:1,2,2,3,1
conv_transpose1d(x, w, b, stride=3, padding=2, output_padding=1) | x:r:2,3,4 w:r:3,2,5 b:r:2
conv_transpose3d(x, w, stride=(3, 1, 2), padding=(1, 0, 1), output_padding=(2, 0, 1), groups=2, dilation=2) | x:r:1,4,2,2,2 w:r:4,1,3,1,2
max_pool1d(x, 3, stride=2, padding=1, dilation=2, ceil_mode=True) | x:t:2,2,10
max_pool3d(x, (3, 2, 2), stride=(2, 1, 2), padding=(1, 0, 1)) | x:t:1,2,5,3,4
avg_pool1d(x, 3, stride=2, padding=1, count_include_pad=False) | x:r:3,8
avg_pool3d(x, (3, 2, 2), stride=2, padding=1, ceil_mode=True) | x:r:2,1,4,3,5
avg_pool3d(x, 2, divisor_override=5) | x:r:2,4,2,4
adaptive_avg_pool1d(x, 3) | x:r:2,2,7
adaptive_avg_pool3d(x, (2, None, 3)) | x:r:1,2,5,2,4
instance_norm(x, weight=w, bias=b, eps=0.01) | x:r:2,3,2,4 w:r:3 b:r:3
prelu(x, w) | x:r:2,3,4 w:r:3
prelu(x, w) | x:t:5 w:r:1
interpolate(x, scale_factor=2) | x:r:1,2,3,2
interpolate(x, (7, 3)) | x:r:1,2,3,5
interpolate(x, 7, mode='nearest-exact') | x:r:2,1,5
interpolate(x, scale_factor=(1.7, 0.6), mode='bilinear') | x:r:1,2,3,6
interpolate(x, (3, 1, 4), mode='trilinear', align_corners=True) | x:r:1,1,2,3,3
interpolate(x, (6, 3), mode='bicubic') | x:r:1,2,4,5
interpolate(x, (3, 5), mode='bilinear', antialias=True) | x:r:1,1,8,3
interpolate(x, (2, 4), mode='bicubic', antialias=True) | x:r:1,1,7,9
grid_sample(x, g, align_corners=False) | x:r:2,2,3,4 g:r:2,3,5,2
grid_sample(x, g, padding_mode='border', align_corners=True) | x:r:1,2,3,2,4 g:r:1,2,2,5,3
grid_sample(x, g, padding_mode='reflection', align_corners=False) | x:r:1,1,3,5 g:r:1,4,5,2
grid_sample(x, g, mode='bicubic', padding_mode='reflection', align_corners=True) | x:r:1,2,4,3 g:r:1,3,4,2
grid_sample(x, g, mode='bicubic', align_corners=False) | x:r:1,1,4,3 g:r:1,3,4,2
grid_sample(x, G, mode='nearest', align_corners=False) | x:r:1,2,4,3 G:r:1,5,4,2
lstm(x, u, w, a, b, h, c)[0] | x:r:4,2,3 u:r:8,3 w:r:8,2 a:r:8 b:r:8 h:r:2,2 c:r:2,2
lstm(x, u, w, lengths=[2, 4, 1], reverse=True, batch_first=True)[0] | x:r:3,4,2 u:r:12,2 w:r:12,3
lstm(x, u, w, lengths=[3, 1])[2] | x:r:3,2,2 u:r:8,2 w:r:8,2
gru(x, u, w, a, b, h)[0] | x:r:4,2,3 u:r:6,3 w:r:6,2 a:r:6 b:r:6 h:r:2,2
gru(x, u, w, lengths=[1, 3], reverse=True)[1] | x:r:3,2,2 u:r:9,2 w:r:9,3
"""  # noqa: E501

# The cases of test_optimizers.c.
OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {}),
    "momentum": (torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.1}),
    "nesterov": (torch.optim.SGD, {"momentum": 0.8, "nesterov": True}),
    "adagrad": (torch.optim.Adagrad, {"weight_decay": 0.05}),
    "rmsprop": (torch.optim.RMSprop, {}),
    "rmsprop_momentum": (torch.optim.RMSprop, {"alpha": 0.9, "momentum": 0.5, "eps": 1e-3}),
    "adam": (torch.optim.Adam, {}),
    "adam_clipped": (torch.optim.Adam, {"betas": (0.5, 0.9), "weight_decay": 0.1, "max_norm": 0.7}),
    "adamw": (torch.optim.AdamW, {}),
}


def patterned(kind, shape, seed):
    """As in reference.c."""
    n = torch.arange(math.prod(shape)) + 1000 * seed + 1
    values = VALUES[kind](n * n * 7919 % 65521 * 31 % 65521)
    return (values.double() if values.is_floating_point() else values).reshape(shape)


def recurrent(kind, x, *tensors, lengths=None, reverse=False, batch_first=False):
    """One direction of a bidirectional layer, whose directions share their weights and first state."""
    weights, state = tensors[:4], [torch.stack([first, first]) for first in tensors[4:]]
    names = ["weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0"]
    given = {name + end: value for name, value in zip(names, weights, strict=False) for end in ("", "_reverse")}
    layer = kind(x.shape[-1], weights[1].shape[1], bias=len(weights) > 2, bidirectional=True).double()
    packed = rnn.pack_padded_sequence(x, lengths or [len(x)] * x.shape[1], batch_first, enforce_sorted=False)
    y, last = torch.func.functional_call(layer, given, (packed, tuple(state) if state[1:] else [*state, None][0]))
    output = rnn.pad_packed_sequence(y, batch_first)[0].chunk(2, -1)[reverse]
    return [output, *(each[int(reverse)] for each in (last if kind is torch.nn.LSTM else [last]))]


def run_case(text, inputs):
    """Inputs with a capital name are constants. The gradients are those of sum(result * a pattern)."""
    named = {}
    for seed, item in enumerate(inputs.split(), start=1):
        name, kind, sizes = item.split(":")
        shape = [int(size) for size in sizes.split(",") if size]
        named[name] = patterned(kind, shape, seed).requires_grad_(name.islower())
    layers = {"lstm": partial(recurrent, torch.nn.LSTM), "gru": partial(recurrent, torch.nn.GRU)}
    result = eval(text, vars(functional) | layers, named)
    varied = [value for name, value in named.items() if name.islower()]
    gradients = torch.autograd.grad(result, varied, patterned("r", result.shape, 0)) if varied else []
    return [result, *gradients]


def run_optimizer(kind, max_norm=None, **options):
    x, y = patterned("r", [7, 5], 1), patterned("r", [7, 3], 2)
    w, b = patterned("r", [3, 5], 3).requires_grad_(), patterned("r", [3], 4).requires_grad_()
    optimizer = kind([w, b], **options)
    for step in range(20):
        optimizer.param_groups[0]["lr"] = 0.05 - 0.002 * step
        optimizer.zero_grad()
        functional.mse_loss(functional.linear(x, w, b), y).backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_([w, b], max_norm)
        optimizer.step()
    return torch.cat([w.flatten(), b])


def main():
    tensors, metadata = {}, {}
    for number, line in enumerate(CASES.strip().splitlines()):
        text, inputs = line.split(" | ")
        metadata[f"{number}.text"], metadata[f"{number}.inputs"] = text, inputs
        for i, value in enumerate(run_case(text.lstrip("*"), inputs)):
            tensors[f"{number}.{i}"] = value
    for name, (kind, options) in OPTIMIZERS.items():
        tensors[name] = run_optimizer(kind, **options)
    tensors = {name: value.detach().contiguous().clone() for name, value in tensors.items()}
    save_file(tensors, Path(__file__).with_name("expected.safetensors"), metadata)


if __name__ == "__main__":
    main()
