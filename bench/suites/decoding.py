"""The model of examples/llama, with random weights and an empty KV cache, beside llama.cpp and PyTorch."""

import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from harness import Array, Bench, Case, Contender, Measurement
from models import decoder, llama, llama_cpp
from models.decoder import LLAMA_1B, SEVEN_CALLS, Sizes

TOKENS = 16  # in a call. Two calls come before those that are timed, and every library meets each length once
PROMPT = 512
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


@dataclass(frozen=True)
class Model:
    bench: Bench
    label: str
    sizes: Sizes
    kind: str

    @property
    def block(self) -> int:
        return 1 if self.kind == "f16" else BLOCK

    @cached_property
    def pool(self) -> Array:
        if self.kind == "f16":
            return decoder.inputs_of(self.sizes, np.float16)[0]
        return exact_pool(self.kind, self.sizes.width)

    def reference(self, tokens: int) -> Any:
        bench = self.bench
        xp, place = (bench.torch, bench.to_torch) if bench.on_gpu and bench.torch else (np, np.asarray)
        return llama.last_logits(xp, place, self.sizes, self.pool, self.block, tokens)

    def example(self, workload: str, tokens: int, **options: Any) -> list[Contender]:
        """Like llama.cpp, it keeps its activations in f32 on a CPU."""
        bench = self.bench
        activations = np.zeros(1, np.float16 if bench.on_gpu else np.float32)
        inputs = [self.pool, activations, decoder.frequencies_of(self.sizes).astype(np.float32)]
        options["numbers"] = [*astuple(self.sizes), tokens, FORMATS[self.kind], self.block]
        if not bench.on_gpu:
            return [bench.tenon("llama", workload, inputs, tolerance=1e-4, **options)]
        portable = {"name": "Tenon, portable", "environment": {"TENON_VENDOR_PATHS": "0"}, **options}
        ways = [options, portable] if self.sizes == LLAMA_1B else [options]
        return [bench.tenon("llama", workload, inputs, **way) for way in ways]

    def plain_decoders(self) -> list[Contender]:
        bench, torch, inputs = self.bench, self.bench.torch, decoder.inputs_of(self.sizes, np.float16)

        def in_torch() -> Measurement:
            torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for each length
            with torch.inference_mode():
                model = decoder.TorchDecoder(torch, self.sizes, list(map(bench.to_torch, inputs)))
                return bench.torch_peer("", lambda: model.decode(TOKENS, 0, 1), method=SEVEN_CALLS).measure()

        options: dict[str, Any] = {"method": SEVEN_CALLS, "items": TOKENS}
        numbers = [*astuple(self.sizes), TOKENS, 0, 1]
        plain = bench.tenon("decoder", "decode", inputs, name="Tenon, plain", numbers=numbers, **options)
        return [plain, Contender("PyTorch", in_torch)] if torch else [plain]

    def decoding(self) -> Case:
        contenders, calls = self.example("decode", TOKENS, method=SEVEN_CALLS, items=TOKENS), SEVEN_CALLS.samples
        if self.kind == "f16" and self.sizes != LLAMA_8B:
            contenders += self.plain_decoders()
        test = f"-p 0 -d {2 * TOKENS} -n {calls * TOKENS} -r 3"
        contenders += llama_cpp.peers(self.bench, self.sizes, self.kind, self.pool, test, calls)
        name = f"a token of {self.label}, {self.kind}"
        return Case(name, contenders, lambda: self.reference(TOKENS), 2e-2, items=TOKENS)

    def prompt(self) -> Case:
        test = f"-p {PROMPT} -n 0 -r {15 if self.bench.on_gpu else 3}"
        peers = llama_cpp.peers(self.bench, self.sizes, self.kind, self.pool, test)
        name = f"a prompt of {PROMPT} for {self.label}, {self.kind}"
        return Case(name, [*self.example("prompt", PROMPT), *peers], lambda: self.reference(PROMPT), 2e-2)


def cases(bench: Bench) -> Iterator[Case]:
    if bench.on_host:
        models = [Model(bench, "SmolLM2-135M", SMOLLM2, kind) for kind in FORMATS]
    else:
        shapes = {"Llama 1B": LLAMA_1B, "Llama 8B": LLAMA_8B} if bench.on_gpu else {}
        models = [Model(bench, *shape, kind) for shape in shapes.items() for kind in ("f16", "Q4_0")]
    for model in models:
        yield model.decoding()
        if model.sizes != LLAMA_8B:
            yield model.prompt()
