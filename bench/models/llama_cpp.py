"""llama.cpp as a peer, where `llama-bench` is on the PATH and the `gguf` package is installed to write its model."""

import json
import math
import shutil
import statistics
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from harness import Array, Bench, Contender, Measurement

from models.decoder import EPSILON, SEVEN_CALLS, Sizes


def write_model(gguf: Any, path: Path, sizes: Sizes, kind: str, pool: Array) -> None:
    """Every matrix repeats the values of `pool`."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(sizes.layers)
    writer.add_context_length(4096)
    writer.add_embedding_length(sizes.width)
    writer.add_feed_forward_length(sizes.hidden)
    writer.add_head_count(sizes.heads)
    writer.add_head_count_kv(sizes.key_heads)
    writer.add_layer_norm_rms_eps(EPSILON)
    writer.add_vocab_size(sizes.vocabulary)
    writer.add_tokenizer_model("none")

    stored = gguf.GGMLQuantizationType[kind.upper()]
    packed = gguf.quantize(pool.astype(np.float32), stored).view(np.uint8)
    width, narrow = sizes.width, sizes.width // sizes.heads * sizes.key_heads
    layer = {"attn_q": (width, width), "attn_k": (narrow, width), "attn_v": (narrow, width)}
    layer |= {"attn_output": (width, width), "ffn_down": (width, sizes.hidden)}
    layer |= {"ffn_gate": (sizes.hidden, width), "ffn_up": (sizes.hidden, width)}
    matrices = {f"blk.{i}.{name}": shape for i in range(sizes.layers) for name, shape in layer.items()}
    repeated = np.resize(packed, 2 * sizes.vocabulary * width)
    for name, shape in {"token_embd": (sizes.vocabulary, width), **matrices}.items():
        in_bytes = gguf.quant_shape_to_byte_shape(shape, stored)
        writer.add_tensor(f"{name}.weight", repeated[: math.prod(in_bytes)].reshape(in_bytes), raw_dtype=stored)
    for name in ["output", *(f"blk.{i}.{part}" for i in range(sizes.layers) for part in ("attn", "ffn"))]:
        writer.add_tensor(f"{name}_norm.weight", np.ones(width, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def decoding(bench: Bench, sizes: Sizes, kind: str, pool: Array, tokens: int) -> list[Contender]:
    """The lengths that SEVEN_CALLS of `tokens` meet, with or without flash attention, whichever is faster."""
    program, gguf = shutil.which("llama-bench"), bench.module("gguf")
    if not program or not gguf:
        return []

    def measure() -> Measurement:
        path, calls = bench.folder / "model.gguf", SEVEN_CALLS.samples
        write_model(gguf, path, sizes, kind, pool)
        flags = f"-p 0 -d {2 * tokens} -n {calls * tokens} -r 3 -fa 0,1 -o json"
        flags += "" if bench.on_gpu else f" -ngl 0 -t {bench.device['units']}"
        done = subprocess.run([program, "-m", path, *flags.split()], capture_output=True, text=True, check=False)
        path.unlink()
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip().splitlines()[-1])
        best = min(json.loads(done.stdout), key=lambda run: statistics.median(run["samples_ns"]))
        seconds = [nanoseconds / 1e9 / calls for nanoseconds in best["samples_ns"]]
        return Measurement(seconds, np.zeros(1), f"{best['backends']}; it does not sample, and is not checked")

    return [Contender("llama.cpp", measure, reference=lambda: np.zeros(1))]
