"""Cases that are one expression in Tenon and one in PyTorch, on the same inputs. PyTorch in f64 is the reference."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from harness.bench import Bench
from harness.model import Array, Case, Contender, Measurement
from harness.timing import Method, take_samples

TOLERANCES = {"f32": 1e-4, "f64": 1e-9, "f16": 5e-3, "bf16": 4e-2}
SETTLING_SECONDS = 0.015  # for which the other library's idle threads may still spin
TORCH_TYPES = {"f32": "float32", "f64": "float64", "f16": "float16", "bf16": "bfloat16"}


def names_in(text: str, known: Mapping[str, object]) -> list[str]:
    """The operands that an expression reads, in order."""
    return [name for name in dict.fromkeys(re.findall(r"(?<![\w.'])[a-z]\w*(?![\w(='])", text)) if name in known]


def relative_error(result: Any, reference: Any) -> float:
    """As `Case` defines it, but computed by PyTorch on its device."""
    if not reference.is_floating_point():
        return float((result != reference).double().mean()) if reference.numel() else 0.0
    difference, size = float((result.double() - reference).norm()), float(reference.double().norm())
    return difference / size if size else difference


@dataclass
class Comparison:
    """`ours` and `theirs` read the operands by name. PyTorch's side also sees all of `torch`, and `F`."""

    bench: Bench
    ours: str
    theirs: str
    operands: Mapping[str, Callable[[], Array]]
    dtype: str = "f32"  # of the operands that are floats
    wrt: Sequence[str] = ()  # whose gradients are results too
    method: Method | None = None
    random: bool = False  # the libraries draw different numbers, so their means and deviations are compared

    def _tensor(self, array: Array, exact: bool) -> Any:
        tensor = self.bench.shared_tensor(array).detach()
        if tensor.is_floating_point():
            tensor = tensor.to(getattr(self.bench.torch, TORCH_TYPES[self.dtype]))
        return tensor.double() if exact and tensor.is_floating_point() else tensor

    def _call(self, exact: bool) -> Callable[[], Sequence[Any]]:
        torch = self.bench.torch
        names = names_in(self.theirs, self.operands)
        tensors = {name: self._tensor(self.operands[name](), exact) for name in names}
        scope = vars(torch) | {"F": torch.nn.functional, "torch": torch, "here": self.bench.torch_device} | tensors
        formula = eval(f"lambda: {self.theirs}", scope)

        def values() -> Sequence[Any]:
            found = formula()
            return found if isinstance(found, tuple | list) else (found,)

        if not self.wrt:
            return values
        wrt = [tensors[name].requires_grad_() for name in self.wrt]
        cotangent = cache(lambda shape: self._tensor(self.bench.shared_random(shape, 99), exact))

        def with_gradients() -> Sequence[Any]:
            found = values()
            return (*found, *torch.autograd.grad(found[0], wrt, cotangent(tuple(found[0].shape))))

        return with_gradients

    @cached_property
    def _expected(self) -> Sequence[Any]:
        return self._call(exact=True)()

    def _error(self, result: Any) -> float:
        """The largest of any result. They come joined in one vector, NumPy's or PyTorch's."""
        torch = self.bench.torch
        got = self.bench.to_torch(result) if isinstance(result, np.ndarray) else result
        expected = [part.detach().reshape(-1).to(got.device) for part in self._expected]
        if self.random:
            return relative_error(*(torch.stack(torch.std_mean(each.double())) for each in (got, expected[0])))
        parts = got.split([len(part) for part in expected])
        return float(np.max([relative_error(part, wanted) for part, wanted in zip(parts, expected, strict=True)]))

    def _settle(self) -> None:
        if self.bench.on_host:
            time.sleep(SETTLING_SECONDS)

    def _in_tenon(self) -> Measurement:
        names = list(dict.fromkeys([*self.wrt, *names_in(self.ours, self.operands)]))
        inputs = [self.operands[name]() for name in names]
        if self.wrt:
            names.append("cotangent")
            inputs.append(self.bench.shared_random(tuple(self._expected[0].shape), 99))
        self._settle()
        text, numbers = f"{','.join(names)};{self.ours}", [len(self.wrt)]
        return self.bench.tenon(
            "expression", "expression", inputs, text=text, numbers=numbers, cast=self.dtype, method=self.method
        ).measure()

    def _in_torch(self) -> Measurement:
        call = self._call(exact=False)
        torch = self.bench.torch
        self._settle()
        parts = [part.detach().reshape(-1) for part in call()]
        result = torch.cat([part.double() for part in parts]) if len(parts) > 1 else parts[0]
        wait = torch.cuda.synchronize if self.bench.on_gpu else lambda: None
        wait()
        return Measurement(take_samples(call, wait, self.method or self.bench.method), result)

    def case(self, name: str, mean: str) -> Case:
        """PyTorch adds some long sums one term after another, so it is allowed a larger error."""
        tolerance = 0.05 if self.random else TOLERANCES[self.dtype]
        contenders = [Contender("Tenon", self._in_tenon), Contender("PyTorch", self._in_torch, 10 * tolerance)]
        return Case(name, contenders, None, tolerance, error=self._error, mean=mean)
