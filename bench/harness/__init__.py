"""The frame of bench/compare. A suite is a module in bench/suites with one function:

    def cases(bench: Bench) -> Iterator[Case]:
        x = bench.random((1 << 20,))
        contenders = [bench.tenon("memory", "sum", [x], numbers=[-1]), bench.peer("NumPy", x.sum)]
        yield Case("sum, 2^20 f32", contenders, lambda: x.sum(dtype=np.float64), 1e-5, bytes=x.nbytes)

It yields nothing on a device that it does not suit, and leaves out the peers that are not installed.
"""

from harness.bench import Bench
from harness.model import Array, Case, Contender, Measurement, fastest

__all__ = ["Array", "Bench", "Case", "Contender", "Measurement", "fastest"]
