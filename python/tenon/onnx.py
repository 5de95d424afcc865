"""Running ONNX models."""

import os
import threading
from typing import Any

from . import _core
from ._core import Array
from ._creation import Place, asarray
from ._device import as_device
from ._files import existing

__all__ = ["Model"]


class Model:
    """A model from a file, with its weights on a device. `inputs` and `outputs` list their names."""

    def __init__(self, path: str | os.PathLike[str], /, *, device: Place = None) -> None:
        self.device = as_device(device)
        self._model, self.inputs, self.outputs = _core.onnx_open(self.device._address, existing(path))
        self._running = threading.Lock()

    def __call__(self, /, *args: Any, **named: Any) -> tuple[Array, ...]:
        """All the outputs, for inputs in the model's order or by name. They fuse and differentiate like any arrays."""
        rest = self.inputs[len(args) :]
        if len(args) > len(self.inputs) or set(named) != set(rest):
            raise TypeError(f"the model takes each of the inputs {self.inputs} once")
        inputs = tuple(asarray(x, device=self.device) for x in (*args, *(named[name] for name in rest)))
        with self._running:
            return _core.onnx_run(self._model, inputs)
