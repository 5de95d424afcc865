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

import onnx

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
    """Integers must be equal."""
    if own.shape != expected.shape or own.dtype != expected.dtype or not np.isfinite(own).all():
        return np.inf
    if own.dtype.kind != "f":
        return 0 if np.array_equal(own, expected) else np.inf
    return np.linalg.norm(own - expected) / np.linalg.norm(expected)


def run_runtime(model, inputs):
    session = onnxruntime.InferenceSession(model)
    return {output.name: value for output, value in zip(session.get_outputs(), session.run(None, inputs), strict=True)}


def pinned(file, inputs):
    """A quantised model in which each rounding of activations to 8 bits takes ONNX Runtime's floats as an input, and
    the floats that it would have taken and its integers are outputs. Else the last bit of one float moves an integer by
    one, and a few layers magnify that to several percent, as between ONNX Runtime's own optimisation levels."""
    model = onnx.load(file)
    roundings = [node for node in model.graph.node if node.op_type == "DynamicQuantizeLinear"]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for n in roundings for name in (n.input[0], n.output[0]))
    floats, inputs = run_runtime(model.SerializeToString(), inputs), dict(inputs)
    for number, node in enumerate(roundings):
        inputs[f"pinned{number}"] = floats[node.input[0]]
        node.input[0] = f"pinned{number}"
        model.graph.input.append(onnx.helper.make_tensor_value_info(node.input[0], onnx.TensorProto.FLOAT, None))
    return model, inputs


def largest_distance(options, file, inputs):
    got = run_tenon(options, file, inputs)
    return max(distance(got[name], expected) for name, expected in run_runtime(file, inputs).items())


def agrees(options, model):
    verdicts, limit = [], TOLERANCES[options.type]
    for batch, length in SIZES.get(model.name.removesuffix("-quantised"), [(1, 0), (2, 0)]):
        inputs = model.inputs(batch, length)
        error, remark = largest_distance(options, model.file(), inputs), ""
        if model.name.endswith("-quantised"):
            cut, inputs = pinned(model.file(), inputs)
            with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
                onnx.save(cut, file.name)
                error, remark = largest_distance(options, file.name, inputs), f"; {error:.1e} if roundings are free"
        print(f"{model.name:17} {batch} x {length}: {error:.1e}, of at most {limit:.1e}{remark}", flush=True)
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
