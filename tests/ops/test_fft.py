"""The cross-check of Fourier transforms against NumPy: lengths, axes, views, options, refusals and gradients."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import binding
import numpy as np
import reference
from cases import Group
from test_complex import check_gradients, random_values
from test_numpy import ON_HOST, main, random_view

KINDS = {"c64": "f32", "c128": "f64"}
# Several passes, primes, products of large primes, and every radix at once.
LONG = [1024, 4096, 5000, 8192, 10007, 20000, 3**9, 2 * 3 * 5 * 7 * 11 * 13, 13**4, 257 * 263, 2**17]
HUGE = [2**21 + 2**20, 1_000_003]
OPTIONS = [
    "fft(z, 5, 0), ifft(z, 20, 1, 'ortho'), fft(x, 1), ifft(x, norm='forward'), rfft(x, 19, 0), rfft(x, 1), rfft(x, 2)",
    "irfft(z, 7, 1), irfft(z, 34, 0, 'ortho'), irfft(z, 1), irfft(x, 3), irfft(z, 23), irfft(z, 2)",
    "hfft(z), hfft(z, 5, 0, 'forward'), ihfft(x), ihfft(x, 4, 1, 'ortho')",
    "fft2(z), ifft2(z, (3, 17)), rfft2(x, axes=(2, 0)), irfft2(z, (4, 9), (1, 0), 'forward')",
    "fftn(z), ifftn(x, (6, -1), (0, 2)), rfftn(x, norm='ortho'), irfftn(z, (4, 5, 6), (0, 1, 2)), fftn(z, axes=())",
    "fftshift(z), ifftshift(z, 1), fftshift(x, (0, -1)), fftfreq(7, 0.1, dtype=x.dtype), rfftfreq(8, dtype=x.dtype)",
    "rfft(x[..., 1:]), rfft(x[..., 1:], 30), rfft(x[..., 3:], 8, -1, 'ortho'), irfft(z, 40), irfft(x, 12)",
    "fft(z[:0]), rfft(x[:, :0]), fft(z[..., :0], 4)",
]
FRAMED = [
    "stft(x, 16), stft(x, 15, 4, window=w), stft(z, 12, 5, 9, center=False), stft(x, 8, pad_mode='constant')",
    "stft(x, 16, 3, window=w, normalized=True, onesided=False), istft(stft(x, 16, 4, window=w), 16, 4, window=w)",
    "istft(z[:, :9], 17, 5, length=400), istft(z[:, :8], 8, 3, center=False, normalized=True, return_complex=True)",
]


def check(rng, text, shape, kind):
    arrays, tensors = {}, {}
    for name, own, size in [("z", kind, shape), ("x", KINDS[kind], shape), ("w", KINDS[kind], [11])]:
        stored, view = random_view(rng, size) if len(shape) == 3 else (size, "b")
        base = random_values(rng, stored, kind)
        base = base if own == kind else np.abs(base) + 1 if name == "w" else base.real
        arrays[name] = reference.evaluate(view, {"b": base.astype(np.promote_types(base.dtype, "f8"))})[0]
        tensors[name] = binding.build(view, {"b": binding.upload(base, own)})[0]
    results = binding.evaluate(binding.build(text, tensors))
    for i, ((got, got_kind), expected) in enumerate(zip(results, reference.evaluate(text, arrays), strict=True)):
        label = f"result {i} of {text} for {kind}{shape}"
        assert (got_kind, got.shape) == (kind if expected.dtype.kind == "c" else KINDS[kind], expected.shape), label
        error, size = np.linalg.norm(got - expected), np.linalg.norm(expected)
        assert error <= 8 * np.finfo(got.dtype).eps * max(size, 1), f"{label}: off by {error / size:.1e}"


def check_length(rng, length, lines, kind):
    check(rng, f"fft(z), ifft(z.T, axis=0), rfft(x), irfft(z, {length})", [lines, length], kind)


def check_refusals(_rng):
    tensors = {"z": binding.upload(np.ones((3, 4)), "c64")}
    for text, words in [
        ("fft(z, 0)", "0 points"),
        ("fft(z[:, :0])", "0 points"),
        ("irfft(z[:, :1])", "0 points"),
        ("rfft(z)", "must be real"),
        ("fft(z, axis=2)", "axis 2"),
        ("fft2(z, (3,))", "1 lengths for 2 axes"),
        ("fft(z, norm='unit')", "backward, ortho, forward"),
        ("stft(z, 8, center=False)", "shorter than a frame"),
        ("istft(z, 8)", "5 frequencies"),
        ("istft(z, 4, 5)", "uncovered"),
    ]:
        try:
            with binding.scope():
                binding.build(text, tensors)
        except binding.TenonError as failure:
            assert words in str(failure), f"{text}: {failure}"
        else:
            raise AssertionError(f"{text} was not refused")


def check_turbulence(_rng):
    """Advection conserves energy, so it falls at twice the viscosity times the enstrophy."""
    with tempfile.TemporaryDirectory() as folder:
        picture, program = Path(folder, "w.ppm"), Path(os.environ["TENON_BUILD"], "examples", "turbulence")
        lines = subprocess.run([program, picture, "20"], capture_output=True, text=True, check=True).stdout.splitlines()
        pixels = picture.read_bytes()[len("P6 256 256 255\n") :]
    energy, enstrophy = np.array([[float(line.split()[i].rstrip(",")) for i in (3, 5)] for line in lines[:2]]).T
    assert np.isclose(energy[0] - energy[1], 2 * 3e-4 * enstrophy.mean() * 0.1, 0.02), lines
    assert len(pixels) == 256 * 256 * 3
    assert len(set(pixels)) > 100


def all_checks(rng, _rounds, every_type):
    def kinds():
        return KINDS if every_type else [str(rng.choice(list(KINDS)))]

    full = os.environ.get("TENON_TEST_FULL") == "1"
    lengths = range(1, 301) if ON_HOST else [1, 2, 7, 16, 17, 60, 64, 121, 143, 243, 256, 300]
    yield "values", functools.partial(check, text="fft(z)", shape=[3, 20], kind="c64")
    for length in [*lengths, *LONG, *(HUGE if full else [])]:
        variants = [(lines, kind) for lines in ([1, 19] if length <= 10007 else [1]) for kind in kinds()]
        for lines, kind in variants if full else [variants[rng.integers(len(variants))]]:
            label = f"length {length} {lines} {kind}"
            yield label, functools.partial(check_length, length=length, lines=lines, kind=kind)
    for kind in kinds():
        for text in OPTIONS:
            yield f"options {text} {kind}", functools.partial(check, text=text, shape=[6, 10, 13], kind=kind)
        for text in FRAMED:
            yield f"frames {text} {kind}", functools.partial(check, text=text, shape=[2, 10, 50], kind=kind)
        yield f"columns {kind}", functools.partial(check, text="fft(z, axis=1)", shape=[2, 6000, 3], kind=kind)
    for text in [
        *("fft(x)", "ifft(x, 17, 0, 'ortho')", "fft(x, 2)", "rfft(real(x), 19)", "rfft2(imag(x))", "fftshift(x)"),
        *("rfft(real(x))", "irfft(x, 8)", "irfft(x, 5)", "irfft(x, 34)", "irfft2(x, (3, 1))"),
        *("stft(real(x), 4, 2, window=imag(x[0, :3]))", "istft(x, 8, 3, window=abs(x[0]) + 1)"),
    ]:
        group = Group([text], {"x": "56"}, [], "same", "", None, 0)
        yield f"gradients {text}", functools.partial(check_gradients, group=group, text=text)
    yield "refusals", check_refusals
    yield "turbulence", check_turbulence


if __name__ == "__main__":
    sys.exit(main(all_checks, __doc__))
