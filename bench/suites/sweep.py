"""Every function of expressions, and its gradient, beside PyTorch in several shapes, types and layouts."""

import ctypes
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from harness import Array, Bench, Case
from harness.expressions import Comparison, names_in
from harness.timing import Method
from models.functions import GROUPS, SAME_WORK, Group

ON_HOST = Method(samples=5, warm_seconds=0.01, sample_seconds=0.001, limit_seconds=0.05)
ON_GPU = Method(samples=3, warm_seconds=0.001, sample_seconds=0.001, patience_seconds=0.5)
VIEWED = "xypqucdk"  # the operands that take a setting's shape and layout
SMOOTH = "xypquw"


@dataclass(frozen=True)
class Setting:
    shape: tuple[int, ...]
    dtype: str = "f32"
    axis: int | None = None
    layout: str = ""  # "transposed" or "strided"
    gradient: bool = False

    def __str__(self) -> str:
        axis = "" if self.axis is None else f"axis {self.axis}"
        parts = [f"{'x'.join(map(str, self.shape))} {self.dtype}", self.layout, axis, "gradient" * self.gradient]
        return ", ".join(filter(None, parts))


def settings_of(kind: str, on_gpu: bool) -> list[Setting]:
    side, batch = (2048, 32) if on_gpu else (1024, 4)
    square, odd, thin, tiny = (side, side), (side - 23, side + 13), (side * side // 8, 8), (8, 8)
    types = [Setting(odd, "f64"), Setting(square, "bf16")]
    along = [Setting(shape, axis=axis) for shape in (square, thin) for axis in (0, 1)]
    images = [Setting((batch, 32, 56, 56)), Setting((16 * batch, 8, 15, 15))]
    plain, more = {
        "map": ([Setting(square), Setting(tiny)], [*types, Setting(square, layout="strided")]),
        "plain": ([Setting(square), Setting(tiny)], []),
        "random": ([Setting(square)], []),
        "axis": (
            [*along, Setting(tiny, axis=1)],
            [replace(each, axis=1) for each in (*types, Setting(square, layout="transposed"))],
        ),
        "matrix": ([Setting(square), Setting(thin), Setting(tiny)], types),
        "square": ([Setting((side // 2, side // 2)), Setting(tiny)], [Setting((side // 2, side // 2), "f64")]),
        "image": (images, []),
    }[kind]
    return [*plain, *more, *(replace(setting, gradient=True) for setting in plain)]


@cache
def operands_of(bench: Bench, setting: Setting) -> Mapping[str, Callable[[], Array]]:
    shape, random = setting.shape, np.random.default_rng(0)
    length, integers = shape[setting.axis or 0], setting.dtype == "i32"
    stored = {"transposed": shape[::-1], "strided": (shape[0], 2 * shape[1])}.get(setting.layout, shape)

    def values(seed: int) -> Array:
        return random.integers(-999, 1000, stored, np.int32) if integers else bench.shared_random(stored, seed)

    def between(low: float, high: float) -> Array:
        return random.uniform(low, high, stored).astype(np.float32)

    makers: dict[str, Callable[[], Array]] = {
        "x": lambda: values(0),
        "y": lambda: values(1),
        "p": lambda: between(0.1, 0.9),
        "q": lambda: between(1.1, 1.9),
        "u": lambda: between(0.999, 1.001),  # whose long products stay in range
        "g": lambda: random.uniform(-1, 1, (shape[0], *shape[2:], 2)).astype(np.float32),  # points in each image
        "c": lambda: random.random(stored) < 0.5,
        "d": lambda: random.random(stored) < 0.5,
        "i": lambda: random.integers(0, 1000, shape, np.int32),
        "j": lambda: random.integers(1, 30, shape, np.int32),
        "b": lambda: random.integers(-128, 128, shape, np.int8),
        "k": lambda: random.integers(0, length, stored),  # indices along the axis, for each element
        "r": lambda: random.integers(0, length, length),  # and for whole slices
        "o": lambda: random.permutation(length),
        "t": lambda: random.integers(0, min(shape), shape[0]),  # a label for each row
        "v": lambda: bench.shared_random((shape[0] * shape[1],), 2),
        "s": lambda: np.sort(bench.shared_random((shape[0],), 3)),
        "w": lambda: bench.shared_random((shape[1], shape[1], 3, 3), 4),
    }
    return {name: cache(maker) for name, maker in makers.items()}


def written_for(setting: Setting, text: str) -> str:
    view = {"transposed": ".T", "strided": "[:, ::2]"}.get(setting.layout, "")
    text = re.sub(rf"(?<![\w.'])([{VIEWED}])(?![\w'])", rf"\1{view}", text)
    for letter, number in ("A", setting.axis), ("M", setting.shape[0]), ("N", setting.shape[1]):
        text = re.sub(rf"\b{letter}\b", str(number), text)
    return text


def cases_of(bench: Bench, group: Group) -> Iterator[Case]:
    settings = [each for each in settings_of(group.kind, bench.on_gpu) if group.smooth or not each.gradient]
    settings += [replace(settings[1 if group.kind == "axis" else 0], dtype="i32")] * group.integers
    method = ON_GPU if bench.on_gpu else ON_HOST
    for ours, theirs in group.calls:
        for setting in settings:
            operands = operands_of(bench, replace(setting, gradient=False))
            wrt = [name for name in names_in(ours, operands) if name in SMOOTH and setting.gradient]
            dtype = "f32" if setting.dtype == "i32" else setting.dtype
            texts = written_for(setting, ours), written_for(setting, theirs)
            comparison = Comparison(bench, *texts, operands, dtype, wrt, method, group.kind == "random")
            yield comparison.case(f"{ours}: {setting}", "the sweep's geometric mean")


def functions_left_out(bench: Bench) -> list[str]:
    library = ctypes.CDLL(str(bench.build / "libtenon.so"))
    topic, name, parameters = ctypes.c_char_p(), ctypes.c_char_p(), ctypes.c_char_p()
    names: list[str] = []
    library.tn_expr_function_at.restype = ctypes.c_bool
    while library.tn_expr_function_at(ctypes.c_size_t(len(names)), *map(ctypes.byref, (topic, name, parameters))):
        names.append((name.value or b"").decode())
    covered = re.findall(r"\w+", " ".join([SAME_WORK, *(ours for group in GROUPS for ours, _ in group.calls)]))
    return sorted(set(names) - set(covered))


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch or not (bench.on_gpu or bench.on_host):
        return
    print(f"(the sweep has no case of {', '.join(functions_left_out(bench))})", flush=True)
    for group in GROUPS:
        yield from cases_of(bench, group)
