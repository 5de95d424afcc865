"""Arrays in files. The name's ending gives the format."""

import os
from collections.abc import Mapping

from . import _core
from ._core import Array
from ._creation import Place, asarray
from ._device import as_device


def existing(path: str | os.PathLike[str]) -> bytes:
    """A path to read. One that leads nowhere raises Python's own error for that, such as FileNotFoundError."""
    os.stat(path)
    return os.fsencode(path)


def load(path: str | os.PathLike[str], /, *, device: Place = None) -> Array | dict[str, Array]:
    """The array in a file; or for .npz, safetensors and GGUF, all of them by name."""
    return _core.load(as_device(device)._address, existing(path))


def save(path: str | os.PathLike[str], arrays: Array | Mapping[str, Array], /) -> None:
    """Writes an array, or several by name to .npz or safetensors. A failure leaves the old file."""
    if isinstance(arrays, Mapping):
        _core.save_archive(os.fsencode(path), tuple(arrays), tuple(map(asarray, arrays.values())))
    else:
        _core.save(os.fsencode(path), asarray(arrays))
