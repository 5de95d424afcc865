"""A training step of examples/gpt's model with AdamW, beside PyTorch's: GPT-2 small on a GPU, a smaller one on `host`.

In bf16, Tenon keeps the weights so, with master copies in its optimiser. PyTorch keeps them in f32, under autocast.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from harness import Bench, Case, Contender
from models.vision import RandomWeights

from suites.networks import torch_contenders

CHECKED_STEPS, CHECKED_TOKENS = 3, 64


@dataclass(frozen=True)
class Sizes:
    layers: int
    width: int
    heads: int
    vocabulary: int
    context: int


GPT2_SMALL = Sizes(layers=12, width=768, heads=12, vocabulary=50304, context=1024)  # padded to a multiple of 128
TINY = Sizes(layers=4, width=256, heads=4, vocabulary=4096, context=256)


def weights_of(sizes: Sizes) -> RandomWeights:
    weights, width = RandomWeights(), sizes.width

    def add_norm(name: str) -> None:
        weights[f"{name}.weight"], weights[f"{name}.bias"] = np.ones(width, np.float32), np.zeros(width, np.float32)

    for name, count in ("tokens", sizes.vocabulary), ("positions", sizes.context):
        weights[name] = weights.rng.standard_normal((count, width), np.float32) / 50
    for i in range(sizes.layers):
        add_norm(f"{i}.attention_norm")
        add_norm(f"{i}.mlp_norm")
        for part, outputs, inputs in ("qkv", 3, 1), ("mix", 1, 1), ("up", 4, 1), ("down", 1, 4):
            weights.add_linear(f"{i}.{part}", outputs * width, inputs * width)
    add_norm(f"{sizes.layers}.final_norm")
    return weights


def logits_of(f: Any, sizes: Sizes, w: Mapping[str, Any], tokens: Any) -> Any:
    """`f` is torch.nn.functional."""

    def linear(x: Any, name: str) -> Any:
        return f.linear(x, w[f"{name}.weight"], w[f"{name}.bias"])

    def norm(x: Any, name: str) -> Any:
        return f.layer_norm(x, [sizes.width], w[f"{name}.weight"], w[f"{name}.bias"])

    x = f.embedding(tokens, w["tokens"]) + w["positions"][: tokens.shape[1]]
    for i in range(sizes.layers):
        qkv = linear(norm(x, f"{i}.attention_norm"), f"{i}.qkv").split(sizes.width, -1)
        heads = [part.unflatten(-1, (sizes.heads, -1)).transpose(1, 2) for part in qkv]
        x = x + linear(f.scaled_dot_product_attention(*heads, is_causal=True).transpose(1, 2).flatten(2), f"{i}.mix")
        x = x + linear(f.gelu(linear(norm(x, f"{i}.mlp_norm"), f"{i}.up"), approximate="tanh"), f"{i}.down")
    return f.linear(norm(x, f"{sizes.layers}.final_norm").flatten(0, 1), w["tokens"])


def training_case(bench: Bench, label: str, sizes: Sizes, batch: int, in_bf16: bool) -> Case:
    """What is checked is some logits after a few steps on one batch."""
    torch, f, weights = bench.torch, bench.torch.nn.functional, weights_of(sizes)
    text = np.random.default_rng(1).integers(0, sizes.vocabulary, (batch, sizes.context + 1))

    def prepare(
        dtype: Any, autocast: bool, compiled: bool, for_graph: bool
    ) -> tuple[Callable[[], Any], Callable[[], Any]]:
        w = {name: bench.to_torch(array).to(dtype, copy=True).requires_grad_() for name, array in weights.items()}
        adamw, tokens = torch.optim.AdamW(w.values(), 1e-4, fused=True, capturable=for_graph), bench.to_torch(text)

        def loss() -> Any:
            with torch.autocast(bench.torch_device, torch.bfloat16, autocast, cache_enabled=False):
                return f.cross_entropy(logits_of(f, sizes, w, tokens[:, :-1]), tokens[:, 1:].flatten())

        forward = torch.compile(loss) if compiled else loss

        def step() -> None:
            adamw.zero_grad()
            forward().backward()
            adamw.step()

        return step, lambda: logits_of(f, sizes, w, tokens[:1, :CHECKED_TOKENS])

    def reference() -> Any:
        step, result = prepare(torch.float32 if in_bf16 else torch.float64, False, False, False)
        for _ in range(CHECKED_STEPS):
            step()
        return result()

    def reference_with_masters() -> Any:
        """In f32, but from weights that are rounded to bf16 at the start and after each step, as Tenon's are.

        A step is smaller than the spacing of most bf16 weights, so such a model trains visibly differently."""
        masters = {name: bench.to_torch(array).bfloat16().float().requires_grad_() for name, array in weights.items()}
        adamw, tokens = torch.optim.AdamW(masters.values(), 1e-4), bench.to_torch(text)

        def rounded() -> dict[str, Any]:
            return {name: w + (w.bfloat16().float() - w).detach() for name, w in masters.items()}

        for _ in range(CHECKED_STEPS):
            adamw.zero_grad()
            f.cross_entropy(logits_of(f, sizes, rounded(), tokens[:, :-1]), tokens[:, 1:].flatten()).backward()
            adamw.step()
        return logits_of(f, sizes, rounded(), tokens[:1, :CHECKED_TOKENS])

    numbers, path = [*astuple(sizes), in_bf16, CHECKED_TOKENS], weights.saved(bench.folder / "gpt.safetensors")
    own = bench.tenon("gpt", "step", [text], numbers=numbers, text=path, checked_calls=CHECKED_STEPS)
    contenders = [replace(own, reference=reference_with_masters) if in_bf16 else own]
    contenders += torch_contenders(bench, {"": partial(prepare, torch.float32, in_bf16, False)}, CHECKED_STEPS)[:1]
    if bench.on_gpu:
        compiled = torch_contenders(bench, {"": partial(prepare, torch.float32, in_bf16, True)}, CHECKED_STEPS)[0]
        contenders.append(replace(compiled, name="torch.compile"))
    name = f"training step, {label}, {'bf16' if in_bf16 else 'f32'}, {batch} x {sizes.context}"
    return Case(name, contenders, reference, 5e-2 if in_bf16 else 1e-4)


def cross_entropy_case(bench: Bench, rows: int, classes: int) -> Case:
    torch, logits = bench.torch, bench.random([rows, classes])
    labels = np.random.default_rng(1).integers(0, classes, rows)

    def gradient_of(dtype: Any) -> Callable[[], Any]:
        x, y = bench.to_torch(logits).to(dtype).requires_grad_(), bench.to_torch(labels)
        return lambda: torch.autograd.grad(torch.nn.functional.cross_entropy(x, y), x)[0]

    peer = Contender("PyTorch", lambda: bench.torch_peer("", gradient_of(torch.float32)).measure())
    contenders = [bench.tenon("gpt", "cross_entropy", [logits, labels]), peer]
    name = f"cross-entropy's gradient, {rows} x {classes} f32"
    return Case(name, contenders, lambda: gradient_of(torch.float64)(), 1e-5, bytes=2 * logits.nbytes)


def adamw_case(bench: Bench, power: int) -> Case:
    """A step reads a weight, its gradient and two moments, and writes all but the gradient."""
    torch, inputs = bench.torch, [bench.random([2**power]) / 1000, bench.random([2**power], 1)]

    def step_of(dtype: Any) -> Callable[[], Any]:
        weight, gradient = (bench.to_torch(array).to(dtype, copy=True) for array in inputs)
        weight.grad = gradient
        adamw = torch.optim.AdamW([weight], 1e-4, fused=True)
        return lambda: (adamw.step(), weight)[1]

    peer = Contender("PyTorch", lambda: bench.torch_peer("", step_of(torch.float32)).measure())
    contenders = [bench.tenon("gpt", "adamw", inputs), peer]
    return Case(f"AdamW, 2^{power} f32", contenders, lambda: step_of(torch.float64)(), 1e-5, bytes=7 * inputs[0].nbytes)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.torch and bench.on_gpu:
        yield training_case(bench, "GPT-2 small", GPT2_SMALL, 8, True)
        yield cross_entropy_case(bench, 2048, GPT2_SMALL.vocabulary)
        yield adamw_case(bench, 26)
    elif bench.torch and bench.on_host:
        yield training_case(bench, "a GPT of 4M weights", TINY, 4, False)
        yield cross_entropy_case(bench, 256, GPT2_SMALL.vocabulary)
        yield adamw_case(bench, 23)
