"""Large transfers between the host and a GPU, from ordinary and from pinned memory."""

from collections.abc import Iterator
from dataclasses import replace

from harness import Array, Bench, Case
from harness.bench import SPIN_SECONDS

COUNT = 1 << 26


def transfer_case(bench: Bench, array: Array, direction: str, pinned: bool) -> Case:
    method = replace(bench.method, handover_seconds=SPIN_SECONDS)  # the host's threads take part
    contenders = [bench.tenon("transfer", direction, [array], numbers=[pinned], method=method)]
    if torch := bench.torch:
        host, device = torch.zeros(COUNT, pin_memory=pinned), torch.zeros(COUNT, device="cuda")
        source, target = (host, device) if direction == "upload" else (device, host)
        source.copy_(torch.from_numpy(array))
        contenders.append(bench.torch_peer("PyTorch", lambda: target.copy_(source)))
    name = f"{direction}, 256 MiB, {'pinned' if pinned else 'ordinary'} memory"
    return Case(name, contenders, lambda: array, tolerance=0, bytes=array.nbytes)


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.on_gpu:
        return
    array = bench.random([COUNT])
    for direction in ("upload", "download"):
        for pinned in (False, True):
            yield transfer_case(bench, array, direction, pinned)
