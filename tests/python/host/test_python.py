"""What the package promises beyond the standard: laziness, exceptions, threads, gradients, solvers and files."""

import copy
import os
import pickle
import signal
import tempfile
import threading
import time
import unittest
from pathlib import Path

import numpy as np
import scipy.sparse
import scipy.sparse.linalg
from numpy.testing import assert_allclose, assert_array_equal
from package import tenon as xp

DEVICE = xp.Device()
THOROUGH = os.environ.get("TENON_TEST_FULL") == "1"
STEPS = 1_000_000 if THOROUGH else 40_000


def laplacian(n):
    return scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n), format="csr")


class Arrays(unittest.TestCase):
    def test_text_pickles_and_copies(self):
        x = xp.reshape(xp.arange(4, dtype=xp.float32), (2, 2))
        self.assertEqual(repr(x), "Array([[0., 1.],\n       [2., 3.]], dtype=float32)")
        self.assertEqual(f"{x[0]} {x[1, 1]:.2f}", "[0. 1.] 3.00")
        for other in pickle.loads(pickle.dumps(x)), copy.copy(x), copy.deepcopy(x), xp.asarray(x, copy=True):
            other[0, 0] = 9
            assert_array_equal(other, np.float32([[9, 1], [2, 3]]), strict=True)
        self.assertEqual(x[True].tolist(), [[[0, 1], [2, 3]]])

    def test_numpy_in_any_layout_and_as_an_operand(self):
        values = np.arange(6).reshape(2, 3).astype(">i4").T[::-1]
        assert_array_equal(xp.asarray(values), values)
        total = values + xp.asarray(values) * np.int8(2)
        self.assertIsInstance(total, xp.Array)
        assert_array_equal(total, 3 * values)
        self.assertEqual((xp.ones(2, dtype=xp.bfloat16) / 4).tolist(), [0.25, 0.25])
        self.assertEqual(int(xp.zeros((), dtype=xp.uint64) + (2**64 - 1)), 2**64 - 1)

    def test_integers_become_float64_as_in_numpy(self):
        n = 2**24 + 1
        x = xp.asarray([n])
        for result in x / 1, x * 1.0, xp.sqrt(x * x), xp.mean(x), xp.where(x > 0, x, 0.5), xp.clip(x, 0.5):
            self.assertEqual(float(result), n)
        self.assertEqual((float(xp.median(x)), float(xp.sum([[float(n)]]))), (n, n))
        self.assertEqual(xp.cumsum(x, dtype=xp.float32).dtype, xp.float32)

    def test_slogdet_tells_a_singular_matrix_from_a_tiny_determinant(self):
        matrices = np.array([[[1, 2], [2, 4]], [[0, 0], [0, 0]], [[1e-300, 0], [0, -1e-200]]])
        assert_allclose(xp.linalg.slogdet(xp.asarray(matrices)), np.linalg.slogdet(matrices))

    def test_dlpack_in_both_versions_and_any_type(self):
        class Producer:
            def __init__(self, x, **options):
                self.__dlpack__ = lambda: x.__dlpack__(**options)

        x = xp.arange(4, dtype=xp.bfloat16, device="host")[::-1]
        for options in {}, {"copy": False}, {"max_version": (1, 0)}:
            assert_array_equal(xp.from_dlpack(Producer(x, **options)), x, strict=True)
        values = np.arange(3)
        taken, given = xp.from_dlpack(values), np.from_dlpack(xp.asarray(values), device="cpu", copy=True)
        values[0] = given[1] = 7
        self.assertEqual((taken.tolist(), given.tolist()), ([0, 1, 2], [0, 7, 2]))

    def test_dlpack_lends_memory_that_stays_as_it_was(self):
        x = xp.asarray([1.0, 2.0], device="host")
        lent = np.from_dlpack(x, copy=False)
        self.assertFalse(lent.flags.writeable)
        self.assertEqual(lent.ctypes.data, np.asarray(x, copy=False).ctypes.data)
        x[0] = 5
        self.assertEqual((x.tolist(), lent.tolist()), ([5, 2], [1, 2]))

    def test_writing_changes_one_array_under_all_its_names(self):
        x = same = xp.zeros(3)
        earlier, part = x + 1, x[1:]
        x += 2
        x[1:] *= 2
        self.assertEqual((same.tolist(), earlier.tolist(), part.tolist()), ([2, 4, 4], [1, 1, 1], [4, 4]))

    def test_exceptions(self):
        x, whole = xp.zeros(3), xp.zeros(3, dtype=xp.int8)
        for error, message, mistake in [
            (IndexError, "3", lambda: x[3]),
            (IndexError, "too many", lambda: x[0, 0]),
            (IndexError, "no index", lambda: x[0.5]),
            (IndexError, "range", lambda: x[xp.asarray([7])].tolist()),
            (ValueError, "^sum: ", lambda: xp.sum(x, axis=1)),
            (ValueError, "shape", lambda: x.__iadd__(xp.zeros((2, 3)))),
            (TypeError, "300", lambda: whole + 300),
            (ValueError, "8 axes", lambda: xp.asarray(np.zeros([1] * 9))),
            (ValueError, "one number", lambda: bool(x)),
            (TypeError, "f64", lambda: whole.__iadd__(0.5)),
            (TypeError, "unsupported", lambda: x + object()),
            (TypeError, "no type", lambda: xp.asarray(["text"])),
            (FileNotFoundError, "missing", lambda: xp.load("missing.npy")),
            (xp.DeviceError, "no such card", lambda: xp.Device("no such card")),
        ]:
            with self.subTest(message), self.assertRaisesRegex(error, message):
                mistake()

    def test_the_table_gives_the_other_operations(self):
        x = xp.asarray([[3.0, 1.0, 2.0]])
        self.assertEqual(xp.median(x, axis=1).tolist(), [2])
        self.assertEqual(xp.einsum("ij,ij", x, x).item(), 14)
        self.assertEqual([part.item() for part in xp.split(xp.arange(9), 9)], list(range(9)))
        functional = xp.nn.functional
        self.assertEqual(functional.conv1d(x[None], xp.ones((1, 1, 2)), padding=1).tolist(), [[[3, 4, 3, 2]]])
        first, second = (np.asarray(functional.dropout(xp.ones(1000), 0.75)) for _ in range(2))
        self.assertEqual(set(first), {0, 4})
        self.assertTrue(150 < np.count_nonzero(first) < 350 and (first != second).any())

    def test_batch_norm_moves_the_running_statistics(self):
        mean, variance = xp.zeros(1), xp.ones(1)
        xp.nn.functional.batch_norm(xp.asarray([[1.0], [5.0]]), mean, variance, training=True, momentum=0.5)
        self.assertEqual((mean.item(), variance.item()), (1.5, 4.5))


class Laziness(unittest.TestCase):
    def test_a_formula_is_one_kernel(self):
        x = xp.asarray(np.linspace(0, 1, 100))
        before = DEVICE.stats()["kernels"]
        np.asarray(xp.exp(-x * x) * xp.sin(x) + 1)
        self.assertEqual(DEVICE.stats()["kernels"] - before, 1)

    def test_a_loop_that_never_reads_has_flat_memory(self):
        x, counts, peaks = xp.zeros(8), xp.zeros(8), []
        for _half in range(2):
            peak = 0
            for step in range(STEPS // 2):
                x = x + 1
                counts[step % 8] += 1
                if step % 64 == 0:
                    peak = max(peak, DEVICE.stats()["host_bytes"] + DEVICE.stats()["bytes_in_use"])
            peaks.append(peak)
        self.assertLess(peaks[1], 1.25 * peaks[0])
        self.assertEqual((x[0].item(), xp.sum(counts).item()), (STEPS, STEPS))

    def test_ctrl_c_from_another_thread_stops_long_work(self):
        a, b = xp.sparse.Matrix(laplacian(100_000)), xp.ones(100_000)
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))

        def products():  # which never reads a value
            x = turn = xp.asarray(np.eye(500, dtype=np.float32))
            for _ in range(4000):
                x = x @ turn

        def interrupt(kernels):  # it sees kernels run only if the work has released the GIL
            while DEVICE.stats()["kernels"] < kernels + 10:
                time.sleep(0.001)
            signal.raise_signal(signal.SIGINT)

        for work in [
            lambda: xp.sparse.solve(a, b, method="cg", preconditioner="none"),
            lambda: xp.sparse.eigen(a, 1, preconditioner="none"),
            *([products] if THOROUGH and DEVICE.spec == "host" else []),
        ]:
            kernels = DEVICE.stats()["kernels"]
            threading.Thread(target=interrupt, args=[kernels], daemon=True).start()
            self.assertRaises(KeyboardInterrupt, work)
            self.assertLess(DEVICE.stats()["kernels"] - kernels, 1000 if work is products else 20_000)


class Gradients(unittest.TestCase):
    def test_nested_arguments_and_second_order(self):
        x = xp.asarray([1.0, 2.0])
        value, slopes = xp.value_and_grad(lambda p: xp.sum(p["w"] ** 2 * x + p["b"][0]))({"w": x, "b": [x]})
        self.assertEqual((value.item(), slopes["w"].tolist(), slopes["b"][0].tolist()), (12, [2, 8], [1, 1]))
        self.assertEqual(xp.grad(xp.grad(lambda t: t**3))(xp.asarray(2.0)).item(), 12)

    def test_through_assignment(self):
        def f(x):
            x[0] = 0
            x *= x
            return xp.sum(x)

        x = xp.asarray([1.0, 2.0])
        self.assertEqual((xp.grad(f)(x).tolist(), x.tolist()), ([0, 4], [1, 2]))

    def test_descent_keeps_no_history(self):
        x, slope, used = xp.asarray(np.ones(1000)), xp.grad(lambda x: xp.sum(x * x)), []
        for _ in range(40):
            x = x - 0.25 * slope(x)
            xp.compute(x)
            used.append(DEVICE.stats()["bytes_in_use"])
        self.assertEqual((used[-1], x[0].item()), (used[10], 0.5**40))


class Sparse(unittest.TestCase):
    def test_solve_reports_and_raises(self):
        a, b = laplacian(500), np.ones(500)
        x, report = xp.sparse.solve(a, b, method="cg", preconditioner="amg")
        self.assertEqual((report.converged, report.method, report.preconditioner), (True, "cg", "amg"))
        self.assertLessEqual(np.linalg.norm(a @ np.asarray(x) - b), 1e-8 * np.linalg.norm(b))
        short = {"method": "cg", "preconditioner": "none", "max_iterations": 3}
        self.assertRaises(xp.ConvergenceError, xp.sparse.solve, a, b, **short)
        self.assertFalse(xp.sparse.solve(a, b, allow_unconverged=True, **short)[1].converged)
        self.assertRaisesRegex(ValueError, "no method 'qr'", xp.sparse.solve, a, b, method="qr")

    def test_scipy_takes_the_matrix_and_the_preconditioner(self):
        a, b = laplacian(2000), np.ones(2000)
        x, failure = scipy.sparse.linalg.cg(
            xp.sparse.Matrix(a), b, M=xp.sparse.Preconditioner(a, "amg"), rtol=1e-8, maxiter=30
        )
        self.assertEqual(failure, 0)
        assert_allclose(a @ x, b, atol=1e-6)
        tall = scipy.sparse.csr_array([[1.0, 2], [0, 1], [3, 0]])
        assert_allclose(scipy.sparse.linalg.lsqr(xp.sparse.Matrix(tall), tall @ [2, 5])[0], [2, 5])

    def test_complex_systems(self):
        real, b = laplacian(50), np.arange(50) + 1j
        shifted = real + 0.5j * scipy.sparse.eye_array(50, k=1)
        for a, right in (shifted, b), (shifted, b.real), (real, b), (shifted.astype(np.complex64), b):
            x, _ = xp.sparse.solve(a, right)
            self.assertEqual(x.dtype, np.result_type(a.dtype, 1j))
            assert_allclose(a @ np.asarray(x), right, atol=1e-3 if a.dtype == np.complex64 else 1e-9)
        assert_allclose(xp.sparse.Matrix(shifted).rmatvec(b), shifted.conj().T @ b)
        x, failure = scipy.sparse.linalg.gmres(shifted, b, M=xp.sparse.Preconditioner(shifted, "ilu"), maxiter=2)
        self.assertEqual(failure, 0)

    def test_eigen(self):
        values, vectors, report = xp.sparse.eigen(laplacian(100), 2)
        assert_allclose(values, 2 - 2 * np.cos(np.pi * np.arange(1, 3) / 101))
        assert_allclose(xp.sparse.Matrix(laplacian(100)) @ vectors, vectors * values, atol=1e-9)
        self.assertLessEqual(report.residual, 1e-8)


class Files(unittest.TestCase):
    def test_save_and_load(self):
        with tempfile.TemporaryDirectory() as name:
            folder, x = Path(name), xp.arange(3)
            xp.save(folder / "x.npy", x)
            xp.save(folder / "both.npz", {"x": x, "half": x / 2})
            assert_array_equal(xp.load(folder / "x.npy"), np.load(folder / "x.npy"), strict=True)
            loaded = {key: value.tolist() for key, value in xp.load(folder / "both.npz").items()}
            self.assertEqual(loaded, {"x": [0, 1, 2], "half": [0, 0.5, 1]})

    def test_onnx(self):
        path = Path("/usr/share/libonnx-testdata/data/node/test_sub_example/model.onnx")
        if not path.exists():
            self.skipTest("ONNX's test data is not installed")
        try:
            model = xp.onnx.Model(path)
        except NotImplementedError as lacking:
            self.skipTest(str(lacking))
        (z,) = model(y=np.float32([3, 2, 1]), x=xp.asarray([1, 2, 3], dtype=xp.float32))
        self.assertEqual((model.inputs, model.outputs, z.tolist()), (["x", "y"], ["z"], [-2, 0, 2]))
        self.assertRaises(TypeError, model, z, x=z)


class Kernels(unittest.TestCase):
    def test_a_kernel_and_a_second_device(self):
        spec = os.environ.get("TENON_TEST_DEVICES", "host").split()[-1]
        if spec == "host":
            self.skipTest("there is no OpenCL device")
        source = "kernel void scale(global const float *x, float a, global float *y) {"
        scale = xp.Kernel(source + "y[get_global_id(0)] = a * x[get_global_id(0)]; }", device=spec)
        x, y = (xp.asarray(np.float32([1, 2])).to_device(spec) for _ in range(2))
        scale([2], x, np.float32(3), y, writes=[y])
        self.assertEqual((y.device, y.tolist(), x.tolist()), (scale.device, [3, 6], [1, 2]))
        last = y[1:]
        scale([1], x, np.float32(5), last, writes=[last])
        self.assertEqual(y.tolist(), [3, 5])
        self.assertRaises(xp.DeviceError, xp.add, y, y.to_device("host"))


if __name__ == "__main__":
    unittest.main()
