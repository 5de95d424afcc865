"""A small ONNX file, written without the onnx package: logits = images @ weight, and classes = their argmax."""

import numpy as np

F32, I64, INT_ATTRIBUTE = 1, 7, 2


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Each field is its number in onnx.proto, and an integer, a string or bytes."""

    def encoded(number, value):
        if isinstance(value, int):
            return varint(number << 3) + varint(value)
        value = value.encode() if isinstance(value, str) else value
        return varint(number << 3 | 2) + varint(len(value)) + value

    return b"".join(encoded(*field) for field in fields)


def declared(name, kind, *sizes):
    shape = message(*((1, message((1 if isinstance(size, int) else 2, size))) for size in sizes))
    return message((1, name), (2, message((1, message((1, kind), (2, shape))))))


def linear_model(weight):
    rows, columns = weight.shape
    attributes = [(5, message((1, name), (3, n), (20, INT_ATTRIBUTE))) for name, n in (("axis", 1), ("keepdims", 0))]
    graph = message(
        (1, message((1, "images"), (1, "weight"), (2, "logits"), (4, "MatMul"))),
        (1, message((1, "logits"), (2, "classes"), (4, "ArgMax"), *attributes)),
        (5, message((1, rows), (1, columns), (2, F32), (8, "weight"), (9, weight.astype(np.float32).tobytes()))),
        (11, declared("images", F32, "batch", rows)),
        (12, declared("logits", F32, "batch", columns)),
        (12, declared("classes", I64, "batch")),
    )
    return message((1, 8), (7, graph), (8, message((2, 17))))
