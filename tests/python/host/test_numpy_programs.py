"""What a program written for NumPy relies on beyond the standard: views, methods, ufuncs and random numbers."""

import os
import random
import threading
import unittest

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from package import tenon

ROUNDS = 300 if os.environ.get("TENON_TEST_FULL") == "1" else 40


def draw_key(rng, shape):
    def subscript(size):
        whole = slice(rng.choice([None, 1, -2]), rng.choice([None, None, -1, 9]), rng.choice([None, None, -1, 2]))
        return rng.randrange(-size, size) if size and rng.random() < 0.3 else whole

    return (*rng.choice([(), (), (None,)]), *map(subscript, shape[: rng.randint(0, len(shape))]), ...)


def draw_view(rng, x):
    """A function of a namespace and an array of this shape, which in NumPy gives a view where it can."""
    key, order = draw_key(rng, x.shape), rng.sample(range(x.ndim), x.ndim)
    shape = rng.choice([(-1,), x.shape[::-1], (2, -1) if x.size % 2 == 0 < x.size else (1, -1)])
    return rng.choice(
        [
            lambda xp, x: x[key],
            lambda xp, x: x[key],
            lambda xp, x: x.T,
            lambda xp, x: xp.permute_dims(x, order),
            lambda xp, x: xp.reshape(x, shape),
            lambda xp, x: x.ravel(),
            lambda xp, x: xp.flip(x[None]),
            lambda xp, x: xp.expand_dims(x.squeeze(), -1),
            lambda xp, x: xp.split(x[..., None].T, [1], axis=-1)[1],
            lambda xp, x: x.imag if x.dtype.kind == "c" else x.real,
        ]
    )


class Views(unittest.TestCase):
    def test_random_views_and_writes_act_as_in_numpy(self):
        for seed in range(ROUNDS):
            rng, start = random.Random(seed), np.arange(48).reshape(2, 4, 6) * (1 + 2j if seed % 4 == 0 else 1)
            pairs = [(start, tenon.asarray(start))]
            for step in range(1, 10):
                theirs, ours = rng.choice([pair for pair in pairs if pair[0].ndim < 7])
                view = draw_view(rng, theirs)
                pairs.append((view(np, theirs), view(tenon, ours)))
                theirs, ours = rng.choice([pair for pair in pairs if pair[0].ndim < 8])
                key, how = draw_key(rng, theirs.shape), rng.randrange(4)
                for xp, x in (np, theirs), (tenon, ours):
                    if how == 0:
                        x[key] = -step
                    elif how == 1:
                        x[key] += xp.flip(x[key])
                    elif how == 2:
                        x *= 3
                    else:
                        x[x.real % 3 == 1] = step
            for theirs, ours in pairs:
                assert_array_equal(ours, theirs, f"seed {seed}", strict=True)

    def test_rows_elements_and_results(self):
        x = tenon.zeros((2, 2))
        x[0][1] = 5
        earlier, element, copied = x + 1, x[0, 1], x[0].copy()
        for row in x:
            row += 2
        x[0, 0], x[0, 1] = x[0, 1], x[0, 0]
        self.assertEqual(x.tolist(), [[7, 2], [2, 2]])
        self.assertEqual((earlier.tolist(), element.item(), copied.tolist()), ([[1, 6], [1, 1]], 5, [0, 5]))
        x[x[0].argmin()][0] = 9
        tenon.put_along_axis(x, x.argmin(1, keepdims=True), 0, 1)
        self.assertEqual(x.tolist(), [[7, 0], [9, 0]])
        self.assertRaises(ValueError, tenon.reshape, x.T, 4, copy=False)

    def test_a_view_does_not_make_writes_copy(self):
        x, device = tenon.asarray(np.zeros(1 << 17)), tenon.Device()
        inner, used = x[1:], device.stats()["bytes_in_use"]
        for step in range(3):
            self.assertEqual(inner[step].item(), 0)
            x[step + 1] = 1
            tenon.compute(x)
            self.assertLess(device.stats()["bytes_in_use"] - used, x.nbytes / 2)

    def test_gradients_pass_through_a_write_to_a_view(self):
        def f(x):
            x.T[0] *= x[0]
            return x.sum()

        self.assertEqual(tenon.grad(f)(tenon.asarray([[1.0, 2], [3, 4]])).tolist(), [[2, 4], [2, 1]])

    def test_threads_fill_parts_of_one_array(self):
        x = tenon.zeros((4, 1 << 15), dtype=tenon.int8)

        def count(row):
            for _ in range(25):
                x[row] += 1

        threads = [threading.Thread(target=count, args=[row]) for row in range(4)]
        for act in threading.Thread.start, threading.Thread.join:
            list(map(act, threads))
        assert_array_equal(x, 25)


class Spellings(unittest.TestCase):
    def test_the_same_line_gives_the_same_result(self):
        values = np.arange(6).reshape(2, 3)[:, ::-1] + 2**24
        for line in [
            "x.sum(0) + x.mean(axis=0) + x.std(ddof=1) + x.max() + x.argmin(0)",
            "x.reshape(3, 2).transpose(1, 0).astype(float).cumsum(1).clip(max=4e7).flatten()",
            "xp.array([x[0], [1, 2, x[1, 1]]], float)",
            "xp.concatenate([x, values]).dot([1, 2, 0.5]) + xp.mean([2**24 + 1, 1]) + xp.identity(4)",
            "xp.histogram(x, 2)[1] + xp.linalg.norm(x) + xp.round(x / 7, 2) + xp.fft.fft2(x).real",
            "xp.where(x % 2 == 0, 0.1, 2) + x[:, []].sum() + round(x.mean(), 1) + x.nbytes",
            "np.sqrt(x) + np.sum(x, axis=0) + np.mean(x) + np.int8(2) * x + np.add.reduce(x) + np.gcd(x, 6)",
        ]:
            with self.subTest(line):
                theirs, ours = (
                    eval(line, {"np": np, "xp": xp, "values": values, "x": xp.asarray(values)}) for xp in (np, tenon)
                )
                self.assertIsInstance(ours, tenon.Array)
                assert_allclose(ours, theirs, rtol=1e-13, strict=True)

    def test_no_result_goes_to_a_copy(self):
        x, values = tenon.ones(2), np.ones(2)
        same = values
        values += x
        self.assertEqual(same.tolist(), [2, 2])
        for lost in lambda: np.add(x, 1, out=x), lambda: np.add.at(x, [0], 1), lambda: x.sum(out=values):
            self.assertRaises(TypeError, lost)


class Random(unittest.TestCase):
    def test_a_seed_repeats_and_draws_differ(self):
        def draws(rng):
            return [rng.normal(size=3).tolist(), rng.normal(size=3).tolist(), rng.permutation(20).tolist()]

        first, again, other = (draws(tenon.random.default_rng(seed)) for seed in (1, 1, 2))
        self.assertTrue(first == again != other and first[0] != first[1])
        tenon.random.seed(1)
        self.assertEqual(draws(tenon.random), first)

    def test_distributions(self):
        rng, n = tenon.random.default_rng(0), 20_000
        for x, mean, deviation in [
            (rng.random(n), 0.5, 12**-0.5),
            (rng.uniform([2], 8, n), 5, 3**0.5),
            (rng.normal(3, tenon.full(n, 2.0)), 3, 2),
            (rng.exponential(2, n), 2, 2),
            (rng.integers(1, 2, n, endpoint=True), 1.5, 0.5),
            (rng.choice([0, 7, 10], n, p=[0.8, 0, 0.2]), 2, 4),
        ]:
            assert_allclose([x.size, x.mean().item(), x.std().item()], [n, mean, deviation], atol=0.04 * deviation)
        self.assertEqual(sorted(rng.choice(5, 3, replace=False, p=[0.2, 0, 0.5, 0, 0.3]).tolist()), [0, 2, 4])
        self.assertRaises(ValueError, rng.choice, 3, 4, replace=False)
        rows = tenon.arange(40).reshape(20, 2)
        rng.shuffle(rows)
        self.assertNotEqual(rows[:, 0].tolist(), sorted(rows[:, 0].tolist()))
        assert_array_equal(tenon.sort(rows, axis=0), np.arange(40).reshape(20, 2))


if __name__ == "__main__":
    unittest.main()
