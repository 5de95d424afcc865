"""As much of Tenon as the cross-check needs, through ctypes. NumPy has no bf16, so float32 holds its values."""

import contextlib
import ctypes
import os

import numpy as np

TYPES = ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "bf16", "f32", "f64"]
CODES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f4", "f8", "c8", "c16"]
COMPLEX = ["c64", "c128"]
ALL_TYPES = TYPES + COMPLEX
HOLDERS = dict(zip(ALL_TYPES, map(np.dtype, CODES), strict=True))

library = ctypes.CDLL(os.environ["TENON_LIBRARY"])
Handle = ctypes.c_uint64  # a struct of one uint64_t is passed as that integer
Pointer, Size, Text, Status = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_char_p, ctypes.c_int


class Shape(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int32), ("size", ctypes.c_int64 * 8))


for name, result, *parameters in [
    ("tn_open", Status, Text, Pointer),
    ("tn_device_name", Text, Pointer),
    ("tn_error", Text),
    ("tn_from", Handle, Pointer, ctypes.c_int, Shape, Pointer),
    ("tn_read", Status, Handle, Pointer, Size),
    ("tn_eval", Status, Size, Pointer),
    ("tn_dtype_of", ctypes.c_int, Handle),
    ("tn_shape_of", Shape, Handle),
    ("tn_scope_begin", Handle),
    ("tn_scope_end", Status, Handle),
    ("tn_expr_many", Status, Pointer, Text, Text, Size, Pointer, Pointer, Pointer),
    ("tn_expr_function_at", ctypes.c_bool, Size, Pointer, Pointer, Pointer),
    ("tn_to_text", Status, Handle, Pointer, Size, Pointer),
]:
    getattr(library, name).restype = result
    getattr(library, name).argtypes = parameters


class TenonError(Exception):
    pass


def check(status):
    if status != 0:
        raise TenonError(library.tn_error().decode())


device = Pointer()
check(library.tn_open(None, ctypes.byref(device)))
device_name = library.tn_device_name(device).decode()


@contextlib.contextmanager
def scope():
    begun = library.tn_scope_begin()
    try:
        yield
    finally:
        library.tn_scope_end(begun)


def upload(values, kind):
    data = np.array(values, dtype=HOLDERS[kind], order="C")
    if kind == "bf16":
        data = np.array(data.view(np.uint32) >> 16, dtype=np.uint16)
    return library.tn_from(device, ALL_TYPES.index(kind), Shape(data.ndim, data.shape), data.ctypes.data)


def download(tensor):
    """The values and the name of their type."""
    kind, shape = ALL_TYPES[library.tn_dtype_of(tensor)], library.tn_shape_of(tensor)
    data = np.empty(shape.size[: shape.rank], np.uint16 if kind == "bf16" else HOLDERS[kind])
    check(library.tn_read(tensor, data.ctypes.data, data.nbytes))
    if kind == "bf16":
        data = np.array(data.astype(np.uint32) << 16, dtype=np.uint32).view(np.float32)
    return data, kind


def build(text, tensors):
    """The lazy results of an expression over a dictionary of tensors."""
    count, results = Size(128), (Handle * 128)()
    handles = (Handle * len(tensors))(*tensors.values())
    names = ",".join(tensors).encode()
    check(library.tn_expr_many(device, text.encode(), names, len(tensors), handles, ctypes.byref(count), results))
    return results[: count.value]


def evaluate(tensors):
    """Runs them as one plan, so that element-wise results share kernels."""
    check(library.tn_eval(len(tensors), (Handle * len(tensors))(*tensors)))
    return [download(tensor) for tensor in tensors]


def to_text(tensor):
    text = ctypes.create_string_buffer(1 << 17)
    check(library.tn_to_text(tensor, text, len(text), None))
    return text.value.decode()


def functions():
    """The topic and name of every function of expressions."""
    strings, found = [Text(), Text(), Text()], []
    while library.tn_expr_function_at(len(found), *map(ctypes.byref, strings)):
        found.append((strings[0].value.decode(), strings[1].value.decode()))
    return found
