"""Writes the `onnx` package's tests of single operators as files, which its newer versions do not ship.

    python tests/onnx/write_cases.py FOLDER && TENON_ONNX_CASES=FOLDER build/test_onnx_cases

Only the cases whose inputs and outputs are all tensors are written.
"""

import sys
from pathlib import Path

import numpy as np

import onnx
from onnx.backend.test.case.node import collect_testcases


def as_tensor(value):
    return value if isinstance(value, onnx.TensorProto) else onnx.numpy_helper.from_array(np.asarray(value))


def main():
    for case in collect_testcases(None):
        graph = case.model.graph
        if not all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output]):
            continue
        folder = Path(sys.argv[1], "node", case.name, "test_data_set_0")
        folder.mkdir(parents=True, exist_ok=True)
        onnx.save(case.model, folder.parent / "model.onnx")
        for kind, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for index, value in enumerate(values):
                onnx.save_tensor(as_tensor(value), folder / f"{kind}_{index}.pb")


if __name__ == "__main__":
    main()
