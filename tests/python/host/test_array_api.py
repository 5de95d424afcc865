"""Every function of the array API standard against array-api-strict. TENON_TEST_FULL=1 draws many more examples."""

import dataclasses
import inspect
import operator
import os
import unittest
import warnings

import array_api_strict as strict
import numpy as np
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from package import tenon
from standard_cases import CASES, EVERY, FLOATS, INTEGERS, NUMERIC, REAL, SPECIAL, Draw

strict.set_array_api_strict_flags(api_version=tenon.__array_api_version__)
EXAMPLES = 100 if os.environ.get("TENON_TEST_FULL") == "1" else 3
ONLY_REAL = "ceil floor reciprocal sign trunc"  # the standard leaves the zeros of a complex quotient open
ANALYTIC = "acos acosh asin asinh atan atanh cos cosh exp expm1 log log10 log1p log2 sin sinh sqrt tan tanh"
BINARY = "add atan2 copysign divide floor_divide hypot logaddexp multiply nextafter pow remainder subtract"
LATER_VERSIONS = {"broadcast_shapes", "isin", "linalg.eig", "linalg.eigvals"}


def for_examples(check):
    """Runs check(Draw) on the same examples every time."""
    options = {"database": None, "deadline": None, "derandomize": True, "suppress_health_check": list(HealthCheck)}
    with warnings.catch_warnings(action="ignore"):
        settings(max_examples=EXAMPLES, phases=[Phase.generate], **options)(
            given(st.data())(lambda data: check(Draw(data)))
        )()


def to_numpy(x):
    return np.from_dlpack(x, device="cpu")


def convert(xp, value):
    if isinstance(value, np.ndarray):
        return xp.asarray(value.copy())
    if isinstance(value, np.dtype):
        return getattr(xp, value.name)
    if isinstance(value, dict):
        return {key: convert(xp, item) for key, item in value.items()}
    return type(value)(convert(xp, item) for item in value) if isinstance(value, list | tuple) else value


def call(xp, name, arguments):
    *positional, keywords = convert(xp, arguments if isinstance(arguments[-1], dict) else [*arguments, {}])
    return operator.attrgetter(name)(xp)(*positional, **keywords)


def without_freedom(xp, name, result):
    """What the standard fixes of a result: it leaves the signs of factors open, and the order of distinct values."""
    if name in ("linalg.qr", "linalg.svd", "linalg.eigh"):
        left, right = result[0], result[-1]
        if name == "linalg.eigh":
            return left, abs(right)
        if name == "linalg.qr":
            return xp.conj(left.mT) @ left, left @ right, abs(right)
        k = result.S.shape[-1]
        return xp.conj(left.mT) @ left, right @ xp.conj(right.mT), result.S, left[..., :k] @ right[..., :k, :]
    if name == "unique_inverse":
        return result.values, np.asarray(to_numpy(result.values)[to_numpy(result.inverse_indices)])
    return np.sort(to_numpy(result)) if name == "unique_values" else result


class Standard(unittest.TestCase):
    def assert_same(self, ours, theirs, is_elementwise=True):
        if isinstance(theirs, list | tuple):
            self.assertEqual(getattr(ours, "_fields", None), getattr(theirs, "_fields", None))
            for one, other in zip(ours, theirs, strict=True):
                self.assert_same(one, other, is_elementwise)
        elif dataclasses.is_dataclass(theirs):
            self.assertEqual(convert(strict, vars(ours)), vars(theirs))
        elif not hasattr(theirs, "shape"):
            self.assertEqual(convert(strict, ours), theirs)
        else:
            ours, theirs = to_numpy(ours), to_numpy(theirs)
            if theirs.dtype.kind not in "fc":
                return np.testing.assert_array_equal(ours, theirs, strict=True)
            rtol = 16 * np.finfo(theirs.dtype).eps
            scale = 0 if is_elementwise else np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
            np.testing.assert_allclose(ours, theirs, rtol, rtol * scale, strict=True)

    def test_every_function_has_a_case_and_the_standards_signature(self):
        names = {
            *strict.__all__,
            *(f"{part}.{name}" for part in ("fft", "linalg") for name in getattr(strict, part).__all__),
        }
        functions = {
            name
            for name in names - LATER_VERSIONS
            if "_strict_" not in name
            and not name.startswith("_")
            and inspect.isfunction(operator.attrgetter(name)(strict))
        }
        self.assertEqual(functions, set(CASES))
        for name in sorted(functions):
            with self.subTest(name):
                ours, theirs = (inspect.signature(operator.attrgetter(name)(xp)).parameters for xp in (tenon, strict))
                for place, parameter in enumerate(theirs.values()):
                    if parameter.kind != parameter.KEYWORD_ONLY:
                        self.assertNotEqual(list(ours.values())[place].kind, parameter.KEYWORD_ONLY)
                    if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD):
                        self.assertIn(ours[parameter.name].kind, (parameter.kind, parameter.POSITIONAL_OR_KEYWORD))
                        if isinstance(parameter.default, int | float | str):
                            self.assertEqual(ours[parameter.name].default, parameter.default)

    def test_functions(self):
        for name, draw_arguments in CASES.items():

            def check(d, name=name, draw_arguments=draw_arguments):
                arguments = draw_arguments(d)
                results = [without_freedom(xp, name, call(xp, name, arguments)) for xp in (tenon, strict)]
                self.assert_same(*results, is_elementwise=inspect.isbuiltin(getattr(tenon, name, None)))

            with self.subTest(name):
                for_examples(check)

    def test_operators_on_arrays_and_numbers_and_in_place(self):
        groups = {
            "add sub mul eq ne": NUMERIC,
            "floordiv mod lt le gt ge": REAL,
            "truediv pow": FLOATS,
            "and_ or_ xor": INTEGERS,
        }
        for name, types in ((name, types) for names, types in groups.items() for name in names.split()):

            def check(d, name=name, types=types):
                x, y = d.pair(types)
                number, in_place = d.array(x.dtype, ()).item(), "i" + name.rstrip("_")
                for function, *operands in [(name, x, y), (name, x, number), (name, number, x), (in_place, x, number)]:
                    # NumPy takes x ** 0.5 for a square root, whose special values are not those of pow.
                    if hasattr(operator, function) and not (name == "pow" and number == 0.5):
                        self.assert_same(
                            *(getattr(operator, function)(*convert(xp, operands)) for xp in (tenon, strict))
                        )

            with self.subTest(name):
                for_examples(check)

    def test_indexing_and_assignment_follow_numpy(self):
        def check(d):
            x = d.array(EVERY, rank=1, side=1)
            basic = d.draw(arrays.basic_indices(x.shape, allow_newaxis=True))
            beyond = slice(d.integer(-9, 9), d.integer(-9, 9), d.one(None, 2, -1, -3))
            for key in (
                basic,
                (..., beyond),
                d.array(["bool"], x.shape[: d.integer(0, x.ndim)]),
                tuple(d.indices(size, 1) for size in x.shape),
            ):
                ours, theirs = tenon.asarray(x), x.copy()
                self.assert_same(ours[convert(tenon, key)], np.asarray(x[key]))
                value = d.array(x.dtype, d.one((), x[key].shape))
                ours[convert(tenon, key)], theirs[key] = tenon.asarray(value), value
                self.assert_same(ours, theirs)

        for_examples(check)

    def test_special_values_and_the_signs_of_zeros(self):
        """Every pair of them, for each element-wise function; as parts of complex numbers too, if they are finite."""
        x, y = np.meshgrid(*[[*SPECIAL, 2, -2, 3, -3]] * 2)
        z = x[np.isfinite(x) & np.isfinite(y)].astype(complex)
        z.imag = y[np.isfinite(x) & np.isfinite(y)]
        either = f"{ANALYTIC} abs negative round square"
        for names, *arguments in (BINARY, x, y), (ONLY_REAL, x), (either, x), (either, z):
            for name in names.split():
                with self.subTest(name), warnings.catch_warnings(action="ignore"):
                    ours, theirs = (to_numpy(call(xp, name, arguments)).view(float) for xp in (tenon, strict))
                    np.testing.assert_allclose(ours, theirs, rtol=1e-14, atol=1e-15)
                    self.assert_same(*(np.signbit(result[theirs == 0]) for result in (ours, theirs)))

    def test_masks_of_other_shapes(self):
        x = np.ones((2, 3))
        for shape, expected in ((0,), (0, 3)), ((2, 0), (0,)), ((), (1, 2, 3)):
            self.assertEqual(tenon.asarray(x)[tenon.ones(shape, tenon.bool)].shape, expected)
        for shape in (3,), (2, 1), (2, 3, 1):
            self.assertRaises(IndexError, operator.getitem, tenon.asarray(x), tenon.ones(shape, tenon.bool))

    def test_matrices_at_the_ends_of_the_range(self):
        wild = np.array([[[1, 2], [3, 4]], [[1, np.nan], [3, 4]]])
        self.assert_same(tenon.linalg.det(tenon.asarray(wild)), np.array([-2, np.nan]))
        self.assert_same(tenon.linalg.slogdet(tenon.asarray(wild)).logabsdet, np.log([2, np.nan]))
        self.assertEqual(tenon.isnan(tenon.linalg.qr(tenon.asarray(wild)).R[1]).tolist(), [[True, True], [False, True]])
        for dtype in FLOATS:
            uneven = np.diag(np.array([np.finfo(dtype).max / 8, 0.75, -3e9], dtype))
            for name, *arguments in ("inv", uneven), ("solve", uneven, uneven[0]), ("svdvals", uneven):
                with self.subTest(name, dtype=dtype):
                    self.assert_same(*(call(xp, f"linalg.{name}", arguments) for xp in (tenon, strict)))

    def test_inspection_and_attributes(self):
        ours, theirs = tenon.__array_namespace_info__(), strict.__array_namespace_info__()
        self.assertEqual(ours.capabilities().keys(), theirs.capabilities().keys())
        self.assertIn(ours.default_device(), ours.devices())
        self.assertEqual(convert(strict, ours.default_dtypes()), theirs.default_dtypes())
        for kind in None, "bool", "integral", "numeric", ("unsigned integer", "complex floating"):
            self.assertEqual(convert(strict, ours.dtypes(kind=kind)), theirs.dtypes(kind=kind))
        lacking = set(dir(strict.ones(1))) - set(dir(tenon.ones(1)))
        self.assertEqual({name for name in lacking if not name.startswith("_")}, set())
        self.assertEqual((tenon.e, tenon.pi, tenon.inf, tenon.newaxis), (strict.e, strict.pi, strict.inf, None))

    def test_both_refuse_the_same_mistakes(self):
        x, whole = np.ones((2, 3)), np.ones(3, "int8")
        for name, error, *arguments in [
            ("add", ValueError, x, np.ones(2)),
            ("bitwise_and", TypeError, x, x),
            ("less", TypeError, x * 1j, x * 1j),
            ("reshape", ValueError, x, (4,)),
            ("matmul", ValueError, x, x),
            ("concat", ValueError, [x, np.ones((2, 2))]),
            ("squeeze", ValueError, x, 0),
            ("expand_dims", IndexError, x, {"axis": 3}),
            ("max", ValueError, x[:0]),
            ("cumulative_sum", ValueError, x),
            ("nonzero", ValueError, np.ones(())),
            ("asarray", ValueError, whole, {"dtype": x.dtype, "copy": False}),
            ("vecdot", ValueError, x, x[:, :1]),
            ("linalg.cross", ValueError, x[:, :2], x),
            ("matmul", ValueError, np.ones(()), x),
            ("linalg.inv", np.linalg.LinAlgError, np.zeros((2, 2))),
            ("linalg.cholesky", np.linalg.LinAlgError, -np.eye(2)),
        ]:
            for xp in tenon, strict:
                with self.subTest(name, library=xp.__name__), self.assertRaises(error):
                    call(xp, name, arguments)


if __name__ == "__main__":
    unittest.main()
