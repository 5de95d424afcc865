"""For each function of the array API standard, how to draw its arguments. They are drawn as NumPy's arrays."""

import math

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

SIGNED = ["int8", "int16", "int32", "int64"]
INTEGERS = [*SIGNED, "uint8", "uint16", "uint32", "uint64"]
FLOATS, COMPLEX = ["float32", "float64"], ["complex64", "complex128"]
REAL, FLOATING = INTEGERS + FLOATS, FLOATS + COMPLEX
NUMERIC = REAL + COMPLEX
EVERY = ["bool", *NUMERIC]
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, math.inf, -math.inf, math.nan]

CASES = {}


class Draw:
    def __init__(self, data):
        self.draw = data.draw

    def one(self, *choices):
        return self.draw(st.sampled_from(choices))

    def integer(self, low, high):
        return self.draw(st.integers(low, high))

    def flag(self):
        return self.draw(st.booleans())

    def dtype(self, types):
        return np.dtype(self.one(*types))

    def partner(self, dtype, types):
        """A type whose promotion with `dtype` the standard defines."""
        family = {"b": "b", "i": "i", "u": "i", "f": "f", "c": "f"}
        kinds = family[dtype.kind], family[np.dtype(dtype).kind]
        return self.dtype(
            [t for t in types if (family[np.dtype(t).kind], family[np.result_type(t, dtype).kind]) == kinds]
        )

    def shape(self, rank=0, most=4, side=0):
        return self.draw(arrays.array_shapes(min_dims=rank, max_dims=max(rank, most), min_side=side, max_side=4))

    def array(self, types=EVERY, shape=None, special=False, **shaped):
        """Eighths up to 8, whose sums are exact in any order; or with `special` any integers, and the odd floats.

        With `special="any"` the real floats are of any size too.
        """
        dtype = types if isinstance(types, np.dtype) else self.dtype(types)
        shape = self.shape(**shaped) if shape is None else shape
        elements = st.integers(-64, 64).map(lambda n: n / 8)
        if dtype.kind == "c":
            elements = st.builds(complex, elements, elements)
        elif dtype.kind != "f":
            elements = None if special or dtype.kind == "b" else st.integers(-8 if dtype.kind == "i" else 0, 8)
        elif special:
            elements |= st.sampled_from(SPECIAL)
            elements |= arrays.from_dtype(dtype) if special == "any" else st.nothing()
        return self.draw(arrays.arrays(dtype, shape, elements=elements))

    def pair(self, types, special="any"):
        shapes = self.draw(arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=3, min_side=0, max_side=3))
        x = self.array(types, shapes.input_shapes[0], special)
        return x, self.array(self.partner(x.dtype, types), shapes.input_shapes[1], special)

    def operands(self, types):
        """A pair, of which either may be a Python number."""
        x, y = self.pair(types)
        number = self.array(x.dtype, (), special="any").item()
        return self.one((x, y), (x, y), (x, number), (number, x))

    def keywords(self, **choices):
        """Some of these, so that the defaults are tried too."""
        return {key: value for key, value in choices.items() if self.flag()}

    def axis(self, x):
        return self.integer(-x.ndim, x.ndim - 1)

    def axes(self, x):
        return self.draw(
            st.none() | arrays.valid_tuple_axes(x.ndim) | (st.integers(-x.ndim, x.ndim - 1) if x.ndim else st.none())
        )

    def indices(self, size, shape):
        return self.draw(arrays.arrays("int64", shape, elements=st.integers(-size, size - 1)))

    def matrices(self, square=True, least=0):
        """Well conditioned ones, with distinct singular values."""
        rows = self.integer(least, 4)
        columns = rows if square else self.integer(least, 4)
        x = self.array(FLOATING, (*self.shape(most=2), rows, columns)) / 8
        return x + (np.eye(rows, columns) * 10 * np.arange(1, columns + 1)).astype(x.dtype)

    def hermitian(self):
        return (x := self.matrices()) + x.mT.conj()

    def tolerance(self, x):
        return self.one(None, 0.87, np.full(x.shape[:-2], 0.87, x.real.dtype))


def case(names):
    """Registers a function that gives the arguments. A dictionary at their end holds the keywords."""

    def register(arguments):
        CASES.update(dict.fromkeys(names.split(), arguments))

    return register


for names, types in {
    "acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh": FLOATING,
    "exp expm1 log log10 log1p log2 reciprocal sqrt": FLOATING,
    "abs conj isfinite isinf isnan negative positive real round sign square": NUMERIC,
    "ceil floor trunc": REAL,
    "signbit": FLOATS,
    "imag": COMPLEX,
    "logical_not": ["bool"],
    "bitwise_invert": ["bool", *INTEGERS],
    "unique_all unique_counts unique_inverse unique_values": EVERY,
}.items():
    case(names)(lambda d, types=types: [d.array(types, special="any")])

for names, types in {
    "add multiply subtract": NUMERIC,
    "equal not_equal": EVERY,
    "floor_divide greater greater_equal less less_equal maximum minimum remainder": REAL,
    "atan2 copysign hypot logaddexp pow": FLOATS,
    "logical_and logical_or logical_xor": ["bool"],
    "bitwise_and bitwise_or bitwise_xor": ["bool", *INTEGERS],
}.items():
    case(names)(lambda d, types=types: d.operands(types))

# Not one of each: the standard divides each part by a real zero, where NumPy drops that zero's sign.
case("divide")(lambda d: d.operands(d.one(FLOATS, COMPLEX)))
case("bitwise_left_shift bitwise_right_shift")(
    lambda d: [x := d.array(INTEGERS, special=True), d.one(np.asarray(abs(d.array(x.dtype, x.shape))), 3, 70)]
)
case("nextafter")(lambda d: [x := d.array(FLOATS, special=True), d.array(x.dtype, x.shape, special=True)])
case("clip")(
    lambda d: [
        x := d.array(REAL, special="any"),
        d.keywords(
            min=d.one(None, 1, np.minimum(d.array(x.dtype, (1, *x.shape), special=True), 5)),
            max=d.one(None, 5, math.nan if x.dtype.kind == "f" else np.iinfo(x.dtype).max),
        ),
    ]
)
case("where")(lambda d: [d.array(["bool"], d.one((), (1, 1, 1, 1))), *d.operands(EVERY)])

case("asarray")(
    lambda d: d.one(
        [d.one(True, 3, 2.5, 1j, [], [[1, 2], [3, 4]], [True, 2], [1, 2.5])],
        [(x := d.array(special="any")).tolist(), {"dtype": x.dtype}],
        [x, d.keywords(dtype=np.result_type(x, d.partner(x.dtype, EVERY)), copy=d.one(None, True))],
    )
)
case("from_dlpack")(lambda d: [d.array(special=True)])
case("zeros ones")(lambda d: [d.one(3, d.shape()), {"dtype": d.one(None, d.dtype(EVERY))}])
case("zeros_like ones_like")(lambda d: [d.array(), {"dtype": d.one(None, d.dtype(EVERY))}])
case("empty")(lambda d: [(0, *d.shape()), {"dtype": d.one(None, d.dtype(EVERY))}])
case("empty_like")(lambda d: [d.array(shape=(0, *d.shape()))])
case("full")(lambda d: [d.shape(), d.one(True, -3, 2**62 + 1, 2.5, math.nan, 1 - 2j)])
case("full_like")(lambda d: [x := d.array(), d.array(x.dtype, (), special="any").item()])
case("arange")(
    lambda d: d.one(
        [d.one(-3, 0, 0.5), d.one(None, 7, -4, 2.25), d.one(1, 2, -1, 0.25), d.keywords(dtype=d.dtype(FLOATS))],
        [(top := np.iinfo(t := d.dtype(INTEGERS)).max) - 9, d.one(top, 0), d.one(1, 4, top), {"dtype": t}],
    )
)
case("linspace")(lambda d: [d.one(-3, 0.5, 1j), d.one(7, 2.25), d.integer(0, 6), {"endpoint": d.flag()}])
case("eye")(
    lambda d: [
        d.integer(0, 4),
        d.one(None, 0, 3),
        {"k": d.one(d.integer(-5, 5), 10**9), "dtype": d.one(None, d.dtype(EVERY))},
    ]
)
case("meshgrid")(
    lambda d: [x := d.array(NUMERIC, rank=1, most=1), d.array(x.dtype, rank=1, most=1), {"indexing": d.one("xy", "ij")}]
)
case("tril triu")(lambda d: [d.array(rank=2), d.keywords(k=d.one(d.integer(-5, 5), -(10**9)))])

case("astype")(lambda d: [np.asarray(abs(d.array(["bool", *REAL]))), d.dtype(EVERY)])
case("can_cast")(lambda d: [d.dtype(EVERY), d.dtype(EVERY)])
case("result_type")(lambda d: [*d.operands(EVERY)])
case("isdtype")(
    lambda d: [
        d.dtype(EVERY),
        d.one("bool", "integral", "numeric", ("real floating", "signed integer"), d.dtype(EVERY)),
    ]
)
case("finfo")(lambda d: [d.one(d.dtype(FLOATING), d.array(FLOATING))])
case("iinfo")(lambda d: [d.one(d.dtype(INTEGERS), d.array(INTEGERS))])

case("broadcast_arrays")(lambda d: d.pair(EVERY))
case("broadcast_to")(lambda d: [x := d.array(), (*d.shape(), *x.shape)])
case("concat")(
    lambda d: d.one(
        [[x := d.array(rank=1), d.array(d.partner(x.dtype, EVERY), x.shape)], d.keywords(axis=d.axis(x))],
        [[x, d.array(x.dtype)], {"axis": None}],
    )
)
case("stack")(lambda d: [[x := d.array(rank=1), d.array(d.partner(x.dtype, EVERY), x.shape)], {"axis": d.axis(x)}])
case("unstack")(lambda d: [x := d.array(rank=1), {"axis": d.axis(x)}])
case("expand_dims")(lambda d: [x := d.array(), {"axis": d.integer(-x.ndim - 1, x.ndim)}])
case("squeeze")(lambda d: [d.array(shape=(1, *d.shape(), 1)), d.one(0, -1, (0, -1), ())])
case("flip")(lambda d: [x := d.array(), {"axis": d.axes(x)}])
case("moveaxis")(lambda d: [x := d.array(rank=2), *d.one((d.axis(x), d.axis(x)), ((0, 1), (-1, 0)))])
case("permute_dims")(lambda d: [x := d.array(), tuple(d.draw(st.permutations(range(x.ndim))))])
case("reshape")(lambda d: [x := d.array(), d.one((-1,), x.shape[::-1], (1, -1)), d.keywords(copy=d.one(None, True))])
case("repeat")(
    lambda d: [x := d.array(rank=1), d.one(0, 2, abs(d.array(INTEGERS, d.one((1,), x.shape[:1])))), {"axis": 0}]
)
case("roll")(
    lambda d: d.one(
        [x := d.array(rank=2), d.integer(-9999, 9999), d.keywords(axis=d.axes(x) or None)],
        [x, (3, -1), {"axis": (1, 0)}],
    )
)
case("tile")(lambda d: [d.array(most=3), d.shape()])
case("take")(lambda d: [x := d.array(rank=1, side=1), d.indices(x.shape[-1], d.integer(0, 4)), {"axis": -1}])
case("take_along_axis")(lambda d: [x := d.array(rank=1, side=1), d.indices(x.shape[-1], x.shape)])

for names, types, side in [
    ("all any count_nonzero", EVERY, 0),
    ("min max", REAL, 1),
    ("mean", FLOATING, 1),
]:
    case(names)(
        lambda d, types=types, side=side: [
            x := d.array(types, special=True, most=2, side=side),
            d.keywords(axis=d.axes(x), keepdims=d.flag()),
        ]
    )
case("sum prod")(
    lambda d: [
        x := d.array(NUMERIC, special=True, most=2),
        d.keywords(axis=d.axes(x), keepdims=d.flag(), dtype=np.result_type(x, d.partner(x.dtype, NUMERIC))),
    ]
)
case("std var")(
    lambda d: [
        x := d.array(FLOATS, special=True),
        d.keywords(axis=d.axes(x), correction=d.one(0, 0.5), keepdims=d.flag()),
    ]
)
case("argmin argmax")(
    lambda d: [x := d.array(REAL, special=True, rank=1, side=1), {"axis": d.one(None, d.axis(x)), "keepdims": d.flag()}]
)
case("cumulative_sum cumulative_prod")(
    lambda d: [
        x := d.array(NUMERIC, rank=1),
        {"axis": d.axis(x), **d.keywords(include_initial=d.flag(), dtype=x.dtype)},
    ]
)
case("diff")(
    lambda d: [x := d.array(NUMERIC, rank=1), d.keywords(axis=d.axis(x), n=d.integer(1, 2), prepend=x, append=x)]
)
case("sort argsort")(lambda d: [x := d.array(REAL, special=True, rank=1), {"axis": d.axis(x), "descending": d.flag()}])
case("nonzero")(lambda d: [d.array(rank=1)])
case("searchsorted")(
    lambda d: d.one(
        [np.sort(x := d.array(REAL, rank=1, most=1)), d.array(x.dtype), d.keywords(side=d.one("left", "right"))],
        [x, d.array(x.dtype), {"sorter": np.argsort(x)}],
    )
)

case("matmul linalg.matmul")(
    lambda d: [x := d.array(NUMERIC, rank=1), d.array(d.partner(x.dtype, NUMERIC), (x.shape[-1], *d.shape(most=1)))]
)
case("tensordot linalg.tensordot")(
    lambda d: [
        x := d.array(NUMERIC, rank=1),
        d.array(x.dtype, (x.shape[-1], *d.shape(most=2))),
        {"axes": d.one(0, 1, ((-1,), (0,)))},
    ]
)
case("vecdot linalg.vecdot")(
    lambda d: [
        x := d.array(NUMERIC, rank=1),
        d.array(d.partner(x.dtype, NUMERIC), d.one(x.shape, (2, *x.shape))),
        {"axis": d.integer(-x.ndim, -1)},
    ]
)
case("matrix_transpose linalg.matrix_transpose")(lambda d: [d.array(rank=2)])
case("linalg.diagonal linalg.trace")(
    lambda d: [d.array(NUMERIC, rank=2), d.keywords(offset=d.one(d.integer(-4, 4), 9999))]
)
case("linalg.cross")(
    lambda d: [x := d.array(NUMERIC, (*d.shape(most=2), 3)), d.array(d.partner(x.dtype, NUMERIC), (3,))]
)
case("linalg.outer")(lambda d: [x := d.array(NUMERIC, rank=1, most=1), d.array(x.dtype, rank=1, most=1)])
case("linalg.det linalg.slogdet linalg.inv")(lambda d: [d.matrices() * d.one(1, -1)])
case("linalg.eigh linalg.eigvalsh")(lambda d: [d.hermitian()])
case("linalg.cholesky")(lambda d: [d.hermitian(), d.keywords(upper=d.flag())])
case("linalg.solve")(
    lambda d: [x := d.matrices(), d.array(FLOATING, d.one(x.shape[-1:], (2, *x.shape[:-1], d.integer(0, 2))))]
)
case("linalg.matrix_power")(lambda d: [d.matrices(), d.integer(-2, 5)])
case("linalg.svdvals")(lambda d: [d.matrices(square=False)])
case("linalg.pinv linalg.matrix_rank")(lambda d: [x := d.matrices(square=False, least=1), {"rtol": d.tolerance(x)}])
case("linalg.qr")(lambda d: [d.matrices(square=False), {"mode": d.one("reduced", "complete")}])
case("linalg.svd")(lambda d: [d.matrices(square=False), {"full_matrices": d.flag()}])
case("linalg.matrix_norm")(
    lambda d: [
        d.matrices(square=False, least=1),
        {"ord": d.one("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf), "keepdims": d.flag()},
    ]
)
case("linalg.vector_norm")(
    lambda d: [
        x := d.array(FLOATING, rank=1, side=1),
        d.keywords(axis=d.axes(x), ord=d.one(0, 1, 2, 3, 0.5, -1, -2, math.inf, -math.inf), keepdims=d.flag()),
    ]
)

NORMS = "backward", "ortho", "forward"
for names, types in [("fft.fft fft.ifft fft.irfft fft.hfft", COMPLEX), ("fft.rfft fft.ihfft", FLOATS)]:
    case(names)(
        lambda d, types=types: [
            x := d.array(types, rank=1, side=2),
            d.keywords(n=d.one(None, 1, 3, 6), axis=d.axis(x), norm=d.one(*NORMS)),
        ]
    )
for names, types in [("fft.fftn fft.ifftn fft.irfftn", COMPLEX), ("fft.rfftn", FLOATS)]:
    case(names)(
        lambda d, types=types: [
            d.array(types, rank=2, side=2),
            d.one({}, {"s": (3, 5), "axes": [-1, 0]}, {"s": (1, 2), "axes": (0, 1)}) | {"norm": d.one(*NORMS)},
        ]
    )
case("fft.fftfreq fft.rfftfreq")(lambda d: [d.integer(1, 9), {"d": d.one(1.0, 0.1)}])
case("fft.fftshift fft.ifftshift")(lambda d: [x := d.array(FLOATING, rank=1), {"axes": d.one(None, d.axis(x))}])
