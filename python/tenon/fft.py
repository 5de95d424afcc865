"""The standard's Fourier transforms, of any length."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from . import _table
from ._core import Array, call
from ._creation import Place
from ._device import as_device, default_float
from ._dtypes import DType

__all__ = [
    "fft",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "ifft",
    "ifftn",
    "ifftshift",
    "ihfft",
    "irfft",
    "irfftn",
    "rfft",
    "rfftfreq",
    "rfftn",
]

Norm: TypeAlias = Literal["backward", "ortho", "forward"]
Sizes: TypeAlias = Sequence[int] | None


def fft(x: Array, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The discrete Fourier transform, along one axis."""
    return call("fft", x, n, axis, norm)


def fftn(x: Array, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward") -> Array:
    """`fft` along several axes."""
    return call("fftn", x, s, axes, norm)


def ifft(x: Array, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse transform, along one axis."""
    return call("ifft", x, n, axis, norm)


def ifftn(x: Array, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward") -> Array:
    """`ifft` along several axes."""
    return call("ifftn", x, s, axes, norm)


def rfft(x: Array, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The non-negative frequencies of a real signal, along one axis."""
    return call("rfft", x, n, axis, norm)


def rfftn(x: Array, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward") -> Array:
    """`rfft` along several axes."""
    return call("rfftn", x, s, axes, norm)


def irfft(x: Array, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real signal with these non-negative frequencies, along one axis."""
    return call("irfft", x, n, axis, norm)


def irfftn(x: Array, /, s: Sizes = None, axes: Sizes = None, norm: Norm = "backward") -> Array:
    """`irfft` along several axes."""
    return call("irfftn", x, s, axes, norm)


def hfft(x: Array, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The real transform of a signal with Hermitian symmetry, given by its first half."""
    return call("hfft", x, n, axis, norm)


def ihfft(x: Array, /, n: int | None = None, axis: int = -1, norm: Norm = "backward") -> Array:
    """The inverse of `hfft`."""
    return call("ihfft", x, n, axis, norm)


def fftfreq(n: int, /, d: float = 1.0, *, dtype: DType | None = None, device: Place = None) -> Array:
    """The frequencies of `fft` for `n` samples at the spacing `d`."""
    return call("fftfreq", n, d, dtype=default_float(as_device(device)) if dtype is None else dtype, device=device)


def rfftfreq(n: int, /, d: float = 1.0, *, dtype: DType | None = None, device: Place = None) -> Array:
    """The frequencies of `rfft` for `n` samples at the spacing `d`."""
    return call("rfftfreq", n, d, dtype=default_float(as_device(device)) if dtype is None else dtype, device=device)


def fftshift(x: Array, /, axes: int | Sizes = None) -> Array:
    """Moves the zero frequency to the middle."""
    return call("fftshift", x, axes)


def ifftshift(x: Array, /, axes: int | Sizes = None) -> Array:
    """The inverse of `fftshift`."""
    return call("ifftshift", x, axes)


__getattr__, __dir__ = _table.complete(globals(), "Fourier transforms")
