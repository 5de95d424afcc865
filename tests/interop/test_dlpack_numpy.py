"""DLPack in both directions against real NumPy, through ctypes and the shared library."""

import ctypes
import gc
import os
import unittest
import weakref

import numpy as np

tenon = ctypes.CDLL(os.environ["TENON_LIBRARY"])
Tensor = ctypes.c_uint64  # a struct of one uint64_t is passed as that integer
Pointer = ctypes.c_void_p


def declare(library, name, result, *parameters):
    function = getattr(library, name)
    function.restype, function.argtypes = result, parameters
    return function


tn_open = declare(tenon, "tn_open", ctypes.c_int, ctypes.c_char_p, Pointer)
tn_close = declare(tenon, "tn_close", None, Pointer)
tn_error = declare(tenon, "tn_error", ctypes.c_char_p)
tn_check = declare(tenon, "tn_check", ctypes.c_int, Tensor)
tn_free = declare(tenon, "tn_free", None, Tensor)
tn_add = declare(tenon, "tn_add", Tensor, Tensor, Tensor)
tn_to = declare(tenon, "tn_to", Tensor, Tensor, Pointer)
tn_from_dlpack = declare(tenon, "tn_from_dlpack", Tensor, Pointer, Pointer)
tn_to_dlpack = declare(tenon, "tn_to_dlpack", ctypes.c_int, Tensor, Pointer)
capsule_new = declare(ctypes.pythonapi, "PyCapsule_New", ctypes.py_object, Pointer, ctypes.c_char_p, Pointer)
capsule_pointer = declare(ctypes.pythonapi, "PyCapsule_GetPointer", Pointer, ctypes.py_object, ctypes.c_char_p)
capsule_rename = declare(ctypes.pythonapi, "PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)

FRESH, USED = b"dltensor", b"used_dltensor"  # a capsule keeps the address of its name


def open_device(spec):
    device = Pointer()
    assert tn_open(spec, ctypes.byref(device)) == 0, tn_error()
    return device


def from_numpy(device, array):
    capsule = array.__dlpack__()
    tensor = tn_from_dlpack(device, capsule_pointer(capsule, FRESH))
    assert tn_check(tensor) == 0, tn_error()
    capsule_rename(capsule, USED)
    return tensor


class Export:
    def __init__(self, tensor):
        self.tensor = tensor

    def __dlpack__(self, **_):
        managed = Pointer()
        assert tn_to_dlpack(self.tensor, ctypes.byref(managed)) == 0, tn_error()
        return capsule_new(managed, FRESH, None)

    def __dlpack_device__(self):
        return 1, 0


class DLPack(unittest.TestCase):
    def setUp(self):
        self.device, self.host = open_device(None), open_device(b"host")
        self.addCleanup(tn_close, self.device)
        self.addCleanup(tn_close, self.host)

    def to_numpy(self, tensor):
        return np.from_dlpack(Export(tn_to(tensor, self.host)))

    def assert_round_trip(self, array):
        back = self.to_numpy(from_numpy(self.device, array))
        self.assertEqual((back.dtype, back.shape), (array.dtype, array.shape))
        np.testing.assert_array_equal(back, array)

    def test_types(self):
        has_bool = np.lib.NumpyVersion(np.__version__) >= "1.25.0"
        for dtype in ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"] + ["?"] * has_bool:
            self.assert_round_trip(np.arange(6).reshape(2, 3).astype(dtype))

    def test_complex_types(self):
        for dtype in ("c8", "c16"):
            array = (np.arange(24).reshape(4, 6) * (1 - 2j)).astype(dtype)
            for view in (array, array[::-1, 1::2].T, array[:0]):
                self.assert_round_trip(view)

    def test_views(self):
        array = np.arange(24, dtype=np.float32).reshape(4, 6)
        for view in (array.T, array[::-1, 1::2], array[1:], array[:0], array[2, 3, ...]):
            self.assert_round_trip(view)

    def test_computes(self):
        array = np.arange(1000, dtype=np.float32)[1:]
        tensor = from_numpy(self.device, array)
        np.testing.assert_array_equal(self.to_numpy(tn_add(tensor, tensor)), 2 * array)

    def test_host_shares_memory_and_gives_it_back(self):
        array = np.arange(5.0)
        alive = weakref.ref(array)
        tensor = from_numpy(self.host, array)
        back = np.from_dlpack(Export(tensor))
        self.assertTrue(np.shares_memory(array, back))
        del array
        tn_free(tensor)
        self.assertIsNotNone(alive())
        del back
        gc.collect()
        self.assertIsNone(alive())

    def test_array_outlives_the_device(self):
        host = open_device(b"host")
        tensor = from_numpy(host, np.ones(1 << 20))
        doubled = np.from_dlpack(Export(tn_add(tensor, tensor)))
        tn_close(host)
        self.assertEqual(doubled.sum(), 2 << 20)


unittest.main()
