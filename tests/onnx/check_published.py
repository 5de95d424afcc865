"""Runs published models through `tenon run`, and compares every output with ONNX Runtime's.

    python tests/onnx/check_published.py build/tenon [--device SPEC] [--type f16] [MODEL ...]

It needs onnxruntime and what bench/models/published.py needs, and downloads about 1 GB. No test script runs it.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

sys.path.insert(0, str(Path(__file__).parents[2] / "bench" / "models"))
import published

# Of |tenon - runtime| / |runtime| in the 2-norm.
TOLERANCES = {"f32": 1e-4, "f16": 2e-2, "bf16": 2e-1}
SIZES = {"MiniLM": [(1, 7), (3, 40), (1, 256)], "Piper": [(1, 11), (1, 60)], "DistilBERT": [(1, 9), (3, 128)]}


def run_tenon(options, model, inputs):
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/in.npz", **inputs)
        operands = [f"{name}={folder}/in.npz:{name}" for name in inputs]
        flags = ["--device", options.device, "--type", options.type, "-o", f"{folder}/out.npz"]
        subprocess.run([options.tenon, "run", model, *operands, *flags], check=True)
        return dict(np.load(f"{folder}/out.npz"))


def distance(own, expected):
    fits = own.shape == expected.shape and own.dtype == expected.dtype
    return np.linalg.norm(own - expected) / np.linalg.norm(expected) if fits else np.inf


def agrees(options, model):
    """In a quantised model the last bit of a float can move an integer by one, and later layers magnify that: ONNX
    Runtime's own optimisation levels differ by 15%. So Tenon must be nearer to it than the float model is."""
    family = model.name.removesuffix("-quantised")
    session = onnxruntime.InferenceSession(model.file())
    floats = [onnxruntime.InferenceSession(m.file()) for m in published.MODELS if m.name == family != model.name]
    verdicts = []
    for batch, length in SIZES.get(family, [(1, 0), (2, 0)]):
        inputs = model.inputs(batch, length)
        got = run_tenon(options, model.file(), inputs)
        for output, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
            error, limit = distance(got[output.name], expected), TOLERANCES[options.type]
            if floats:
                limit = distance(floats[0].run([output.name], inputs)[0], expected)
            print(f"{model.name:17} {output.name} {expected.shape}: {error:.1e}, of at most {limit:.1e}", flush=True)
            verdicts.append(error <= limit)
    return all(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tenon")
    parser.add_argument("models", nargs="*", help="by default all")
    parser.add_argument("--device", default="host")
    parser.add_argument("--type", default="f32")
    options = parser.parse_intermixed_args()
    chosen = [model for model in published.MODELS if model.name in options.models or not options.models]
    wrong = [model.name for model in chosen if not agrees(options, model)]
    if wrong or not chosen:
        sys.exit(f"These disagree: {', '.join(wrong)}" if wrong else "There is no such model.")


if __name__ == "__main__":
    main()
