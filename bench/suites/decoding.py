"""The model of examples/llama decodes from an empty KV cache, with random weights, beside llama.cpp and PyTorch."""

import math
from collections.abc import Iterator
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement
from models import decoder, llama_cpp
from models.decoder import LLAMA_1B, SEVEN_CALLS, Sizes

TOKENS = 16  # in a call. Two calls come before those that are timed, and every library meets each length once
BLOCK = 32
FORMATS = {"f16": 0, "Q8_0": 1, "Q4_0": 2}  # as in tn_quantization
SMOLLM2 = Sizes(layers=30, width=576, heads=9, key_heads=3, hidden=1536, vocabulary=49152, capacity=576)
LLAMA_8B = replace(LLAMA_1B, layers=32, width=4096, hidden=14336)


def exact_pool(kind: str, width: int) -> Array:
    """Random blocks that a quantised format holds exactly, so that one reference serves."""
    extreme = {"Q8_0": 127, "Q4_0": -8}[kind]
    random = np.random.default_rng(0)
    codes = random.integers(1 - abs(extreme), abs(extreme), (decoder.POOL, BLOCK), np.int8)
    codes[:, 0] = extreme
    scale = 2.0 ** round(math.log2(1.5 / abs(extreme) / math.sqrt(width)))
    return np.ravel(codes * random.choice(np.array([-scale, scale], np.float16), (decoder.POOL, 1)))


def case(bench: Bench, label: str, sizes: Sizes, kind: str) -> Case:
    torch, block = bench.torch, 1 if kind == "f16" else BLOCK
    inputs = decoder.inputs_of(sizes, np.float16)
    if kind != "f16":
        inputs[0] = exact_pool(kind, sizes.width)

    def reference() -> Any:
        exact = [inputs[0], *decoder.inputs_of(sizes, np.float32)[1:]]
        if torch and bench.on_gpu:
            model = decoder.Decoder(torch, sizes, list(map(bench.to_torch, exact)), lambda x: x.float(), block)
        else:
            model = decoder.Decoder(np, sizes, exact, lambda x: x.astype(np.float32), block)
        return model.decode(TOKENS, 0, 1)

    def in_torch() -> Measurement:
        torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length
        with torch.inference_mode():
            model = decoder.TorchDecoder(torch, sizes, list(map(bench.to_torch, inputs)))
            return bench.torch_peer("", lambda: model.decode(TOKENS, 0, 1), method=SEVEN_CALLS).measure()

    # Like llama.cpp, the example keeps its activations in f32 on a CPU.
    activations = np.zeros(1, np.float16 if bench.on_gpu else np.float32)
    numbers = [*astuple(sizes), TOKENS]
    options: dict[str, Any] = {"method": SEVEN_CALLS, "items": TOKENS}
    example = [inputs[0], activations, decoder.frequencies_of(sizes).astype(np.float32)]
    contenders = [bench.tenon("llama", "decode", example, numbers=[*numbers, FORMATS[kind], block], **options)]
    if not bench.on_gpu:
        contenders[0] = replace(contenders[0], tolerance=1e-4)
    if kind == "f16":
        plain = bench.tenon("decoder", "decode", inputs, name="Tenon, plain", numbers=[*numbers, 0, 1], **options)
        contenders += [plain, Contender("PyTorch", in_torch)] if torch else [plain]
    contenders += llama_cpp.decoding(bench, sizes, kind, inputs[0], TOKENS)
    return Case(f"a token of {label}, {kind}", contenders, reference, 2e-2, items=TOKENS)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host:
        yield from (case(bench, "SmolLM2-135M", SMOLLM2, kind) for kind in FORMATS)
    elif bench.on_gpu:
        for label, sizes in ("Llama 1B", LLAMA_1B), ("Llama 8B", LLAMA_8B):
            yield from (case(bench, label, sizes, kind) for kind in ("f16", "Q4_0"))
