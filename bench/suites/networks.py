"""The examples' networks beside PyTorch's, on a GPU or on `host`: training steps and ResNet-50, with random weights."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from harness import Array, Bench, Case, Contender, Measurement, fastest
from models import vision
from models.vision import Model, RandomWeights, TorchRun

Prepare: TypeAlias = Callable[[bool], tuple[Callable[[], Any], Callable[[], Any]]]

CHECKED_STEPS = 4
RESNET_FLOPS = 8.18e9
LAYOUTS = {"channels first": False, "channels last": True}


def torch_contenders(bench: Bench, ways: Mapping[str, Prepare], calls: int) -> list[Contender]:
    """Eager PyTorch and its CUDA graph, each at the best of `ways`. A way is told whether it is for a graph, and gives
    the timed call and what to check after `calls` of it."""
    cuda = bench.torch.cuda

    def eager(prepare: Prepare) -> Measurement:
        """The peak is that of one more call, when cuDNN has stopped trying algorithms."""
        before = cuda.memory_allocated() if bench.on_gpu else 0
        call, result = prepare(False)
        measurement = bench.torch_peer("", call, result=result, checked_calls=calls).measure()
        if not bench.on_gpu:
            return measurement
        cuda.reset_peak_memory_stats()
        call()
        return replace(measurement, note=f"peak {(cuda.max_memory_allocated() - before) / 1e6:.1f} MB")

    def as_graph(prepare: Prepare) -> Measurement:
        call, result = prepare(True)
        if call == result:
            return bench.torch_peer("", bench.captured(call)).measure()
        return bench.torch_peer("", bench.captured(call), result=result, checked_calls=calls - 1).measure()

    methods = {"PyTorch": eager, "PyTorch, CUDA graph": as_graph} if bench.on_gpu else {"PyTorch": eager}
    return [
        fastest(name, {label: partial(method, prepare) for label, prepare in ways.items()})
        for name, method in methods.items()
    ]


def in_f64(bench: Bench, run: Callable[[], Any]) -> Any:
    """Without cuDNN, whose search is slow in f64."""
    with bench.torch.backends.cudnn.flags(enabled=False):
        return run()


def training_case(bench: Bench, name: str, workload: str, model: Model, weights: RandomWeights, x: Array) -> Case:
    """What is checked is the logits after a few steps on one batch."""
    torch, labels = bench.torch, vision.training_batch()[1]
    run_of = partial(TorchRun, torch, bench.torch_device, model, weights, x)

    def prepare(channels_last: bool, for_graph: bool) -> tuple[Callable[[], Any], Callable[[], Any]]:
        run = run_of(torch.float32, channels_last)
        return run.trainer(labels, fused=True, capturable=for_graph), run.logits

    def reference() -> Any:
        run = run_of(torch.float64)
        step = run.trainer(labels)
        for _ in range(CHECKED_STEPS):
            step()
        return run.logits()

    # With channels last, PyTorch's f32 on the CPU strays 2.5e-3 from its own f64, where no training gives 1.
    loose = 1e-2
    layouts = LAYOUTS if model is vision.cnn else {"": False}
    ways = {label: partial(prepare, last) for label, last in layouts.items()}
    path = weights.saved(bench.folder / "weights.safetensors")
    contenders = [
        bench.tenon("networks", workload, [x, labels], text=path, checked_calls=CHECKED_STEPS),
        *(replace(peer, tolerance=loose) for peer in torch_contenders(bench, ways, CHECKED_STEPS)),
    ]
    return Case(name, contenders, partial(in_f64, bench, reference), 1e-3)


def resnet_case(bench: Bench, weights: RandomWeights, path: str, batch: int, half: bool) -> Case:
    """Tenon applies each batch norm inside its convolution's kernel, so PyTorch gets them folded into the weights."""
    torch, x, folded = bench.torch, bench.random([batch, 3, 224, 224]), vision.folded(weights)

    def run_of(layer: Callable[..., Any], values: vision.Weights, dtype: Any, channels_last: bool = False) -> TorchRun:
        def model(f: Any, w: vision.Weights, images: Any, _training: bool) -> Any:
            return vision.resnet(f, w, images, partial(layer, torch))

        return TorchRun(torch, bench.torch_device, model, values, x, dtype, channels_last)

    def prepare(layer: Callable[..., Any], channels_last: bool, _: bool) -> tuple[Callable[[], Any], Callable[[], Any]]:
        run = run_of(layer, folded, torch.float16 if half else torch.float32, channels_last)
        return run.logits, run.logits

    layers = {"": vision.plain_layer, ", cuDNN's fused ReLU": vision.fused_layer}
    ways: dict[str, Prepare] = {
        layout + label: partial(prepare, layer, last)
        for layout, last in LAYOUTS.items()
        for label, layer in layers.items()
        if (last or not half) and (bench.on_gpu or layer is vision.plain_layer)  # tensor cores want channels last
    }
    return Case(
        f"ResNet-50 forward, {'f16' if half else 'f32'}, batch {batch}",
        [
            bench.tenon("networks", "resnet", [x], text=path, cast="f16" if half else ""),
            *torch_contenders(bench, ways, 1),
        ],
        lambda: in_f64(bench, run_of(vision.plain_layer, weights, torch.float64).logits),
        5e-3 if half else 1e-5,
        flops=batch * RESNET_FLOPS,
    )


def cases(bench: Bench) -> Iterator[Case]:
    if not bench.torch:
        return
    pixels, _ = vision.training_batch()
    rows = pixels.reshape(len(pixels), -1) / 255
    yield training_case(
        bench, "training step, 784-256-10, batch 128", "mlp_step", vision.mlp, vision.mlp_weights(), rows
    )
    yield training_case(bench, "training step, CNN, batch 128", "cnn_step", vision.cnn, vision.cnn_weights(), pixels)

    weights = vision.resnet_weights()
    path = weights.saved(bench.folder / "resnet.safetensors")
    for batch, half in [(1, False), (64, False), (64, True)] if bench.on_gpu else [(1, False)]:
        yield resnet_case(bench, weights, path, batch, half)
