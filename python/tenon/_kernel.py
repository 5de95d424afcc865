"""The user's own OpenCL C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._core import Array
from ._creation import Place
from ._device import as_device


class Kernel:
    """A kernel, compiled for an OpenCL device. `name` may be left out if the source has only one."""

    def __init__(
        self, source: str, name: str | None = None, *, options: str | None = None, device: Place = None
    ) -> None:
        self.device = as_device(device)
        self._kernel = _core.kernel_build(self.device._address, source, name, options)

    def __call__(
        self, size: Sequence[int], /, *args: Array | np.generic, writes: Sequence[Array], group: Sequence[int] = ()
    ) -> None:
        """Queues the kernel over a range of one to three sizes.

        Arrays arrive row-major, and `writes` lists those of them that the kernel changes. A scalar is one of NumPy's,
        of exactly the parameter's type.
        """
        written = {id(x): x if x.base is None else x.copy() for x in writes}  # a view has no memory of its own

        def argument(value: Any) -> tuple[str, Any]:
            if isinstance(value, np.generic):
                return "b", value.tobytes()
            if not isinstance(value, Array):
                raise TypeError(f"a kernel takes arrays, and typed scalars such as numpy.float32(2), not {value!r}")
            return ("w", written[id(value)]) if id(value) in written else ("r", value)

        if not written.keys() <= set(map(id, args)):
            raise ValueError("each of `writes` must be one of the arguments itself; give a slice a name first")
        _core.kernel_run(self._kernel, tuple(size), tuple(group), tuple(map(argument, args)))
        for x in writes:
            if x.base is not None:
                x[...] = written[id(x)]
