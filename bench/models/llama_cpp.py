"""llama.cpp as a peer, where `llama-bench` is on the PATH and the `gguf` package is installed to write its model."""

import json
import math
import os
import shutil
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Array, Bench, Contender, Measurement, fastest

from models.decoder import EPSILON, Sizes

PROGRAMS = {"llama.cpp": "llama-bench", "llama.cpp, Vulkan": "llama-bench-vulkan"}
CUDA_SETTINGS = {"one stream": {}, "several streams": {"GGML_CUDA_GRAPH_OPT": "1"}}


def matrix_shapes(sizes: Sizes) -> dict[str, tuple[int, int]]:
    width, narrow = sizes.width, sizes.width // sizes.heads * sizes.key_heads
    layer = {"attn_q": (width, width), "attn_k": (narrow, width), "attn_v": (narrow, width)}
    layer |= {"attn_output": (width, width), "ffn_down": (width, sizes.hidden)}
    layer |= {"ffn_gate": (sizes.hidden, width), "ffn_up": (sizes.hidden, width)}
    layers = {f"blk.{i}.{name}": shape for i in range(sizes.layers) for name, shape in layer.items()}
    return {"token_embd": (sizes.vocabulary, width), **layers}


def append_repeats(path: Path, pattern: Array, count: int) -> None:
    """Adds `count` bytes to a file, on all cores."""
    tail = np.memmap(path, np.uint8, "r+", path.stat().st_size, (count,))

    def fill(start: int) -> None:
        tail[start : start + len(pattern)] = pattern[: count - start]

    with ThreadPoolExecutor() as pool:
        list(pool.map(fill, range(0, count, len(pattern))))


def write_model(gguf: Any, path: Path, sizes: Sizes, kind: str, pool: Array) -> None:
    """The matrices repeat the values of `pool`."""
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

    norms = ["output", *(f"blk.{i}.{part}" for i in range(sizes.layers) for part in ("attn", "ffn"))]
    ones, stored, total = np.ones(sizes.width, np.float32), gguf.GGMLQuantizationType[kind.upper()], 0
    for name in norms:
        writer.add_tensor_info(f"{name}_norm.weight", ones.shape, ones.dtype, ones.nbytes)
    for name, shape in matrix_shapes(sizes).items():
        in_bytes = gguf.quant_shape_to_byte_shape(shape, stored)
        writer.add_tensor_info(f"{name}.weight", in_bytes, np.dtype(np.uint8), math.prod(in_bytes), stored)
        total += math.prod(in_bytes)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for _ in norms:
        writer.write_tensor_data(ones)
    writer.close()
    append_repeats(path, gguf.quantize(pool.astype(np.float32), stored).view(np.uint8), total)


def run(command: list[str], settings: dict[str, str], calls: int) -> Measurement:
    """With or without flash attention, whichever is faster."""
    command = [*command, "-fa", "0,1", "-o", "json"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | settings)
    if done.returncode != 0:
        raise RuntimeError(" ".join([f"status {done.returncode}", *done.stderr.splitlines()[-1:]]))
    best = min(json.loads(done.stdout), key=lambda each: statistics.median(each["samples_ns"]))
    seconds = [nanoseconds / 1e9 / calls for nanoseconds in best["samples_ns"]]
    return Measurement(seconds, np.zeros(1), f"{best['backends']}; it does not sample, and is not checked")


def peers(bench: Bench, sizes: Sizes, kind: str, pool: Array, test: str, calls: int = 1) -> list[Contender]:
    """`test` is the options of `llama-bench` for a sample that does the work of so many `calls`."""
    gguf, path = bench.module("gguf"), bench.folder / "model.gguf"
    options = test if bench.on_gpu else f"{test} -ngl 0 -t {bench.device['units']}"

    def measure(program: str) -> Measurement:
        command = [program, "-m", str(path), *options.split()]
        ways = CUDA_SETTINGS if bench.on_gpu and program == PROGRAMS["llama.cpp"] else {"": {}}
        write_model(gguf, path, sizes, kind, pool)
        try:
            return fastest("", {label: partial(run, command, way, calls) for label, way in ways.items()}).measure()
        finally:
            path.unlink()

    found = {name: program for name, program in PROGRAMS.items() if gguf and shutil.which(program)}
    return [Contender(name, partial(measure, each), reference=lambda: np.zeros(1)) for name, each in found.items()]
