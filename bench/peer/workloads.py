"""TTNN's side of the benchmark. It runs in TTNN's own Python, and prints a line of JSON for each name.

A workload uploads its operands, and returns the program to be measured and the result that PyTorch gives.
"""

import ctypes
import json
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import ttnn
from torch.nn import functional

Tensor = Any
Device = Any
Workload = tuple[Callable[[], Any], Any]

LEAST_CORRELATION = 0.99
GRID = 8
# The package lacks the kernels of the newer binary operations.
add = partial(ttnn.add, use_legacy=True)
multiply = partial(ttnn.multiply, use_legacy=True)


def normal(*shape: int, scale: float = 1) -> Tensor:
    return (torch.randn(*shape) * scale).bfloat16().float()


def upload(device: Device, *tensors: Tensor, dtype: Any = ttnn.bfloat16) -> list[Tensor]:
    return [ttnn.from_torch(each, dtype=dtype, layout=ttnn.TILE_LAYOUT, device=device) for each in tensors]


def sum_of_two(device: Device) -> Workload:
    a, b = normal(1024, 1024), normal(1024, 1024)
    return partial(add, *upload(device, a, b)), a + b


def gelu_chain(device: Device) -> Workload:
    a, b, c = (normal(1024, 1024) for _ in range(3))
    left, right, addend = upload(device, a, b, c)
    exact_gelu = [ttnn.UnaryWithParam(ttnn.UnaryOpType.GELU, 0.0)]
    return lambda: add(multiply(left, right), addend, activations=exact_gelu), functional.gelu(a * b + c)


def matmul(device: Device, size: int) -> Workload:
    a, b = normal(size, size), normal(size, size)
    return partial(ttnn.matmul, *upload(device, a, b)), a @ b


def softmax(device: Device) -> Workload:
    x = normal(8, 384, 384)
    return partial(ttnn.softmax, *upload(device, x), dim=-1), x.softmax(-1)


def layer_norm(device: Device) -> Workload:
    x, gamma, beta = normal(384, 1024), normal(1, 1024), normal(1, 1024)
    rows, weight, bias = upload(device, x, gamma, beta)
    expected = functional.layer_norm(x, [1024], gamma[0], beta[0])
    return lambda: ttnn.layer_norm(rows, weight=weight, bias=bias, epsilon=1e-5), expected


def argmax(device: Device) -> Workload:
    x = normal(1, 1, 32, 32000).scatter(-1, torch.randint(32000, (1, 1, 32, 1)), 8.0)
    (logits,) = upload(device, x)
    return lambda: ttnn.argmax(ttnn.untilize(logits), dim=-1, use_multicore=True), x.argmax(-1)


def masked_fill(device: Device, shape: tuple[int, ...]) -> Workload:
    """The five programs of ttnn.where, on the kernels that the package has."""
    x, mask = normal(*shape), normal(*shape) > 0
    values, flags = upload(device, x, mask.float())
    return lambda: add(multiply(ttnn.gtz(flags), -100.0), multiply(ttnn.lez(flags), values)), x.masked_fill(mask, -100)


def heads_of(x: Tensor, count: int) -> list[Tensor]:
    return [part.unflatten(-1, (count, -1)).transpose(1, 2) for part in x.chunk(3, -1)]


def split_heads(device: Device) -> Workload:
    x = normal(1, 384, 3072)
    query, key, value = heads_of(x, 16)
    split = ttnn.transformer.split_query_key_value_and_split_heads
    return partial(split, *upload(device, x), num_heads=16), (query, key.mT, value)


def conv(device: Device) -> Workload:
    def as_rows(planes: Tensor) -> Tensor:
        return planes.permute(0, 2, 3, 1).reshape(1, 1, -1, 128)

    x, weights = normal(8, 128, 28, 28), normal(128, 128, 3, 3, scale=0.03)
    convolve = partial(
        ttnn.conv2d,
        input_tensor=upload(device, as_rows(x))[0],
        weight_tensor=ttnn.from_torch(weights, dtype=ttnn.bfloat16),
        device=device,
        in_channels=128,
        out_channels=128,
        batch_size=8,
        input_height=28,
        input_width=28,
        kernel_size=(3, 3),
        stride=(1, 1),
        padding=(1, 1),
    )
    expected = as_rows(functional.conv2d(x, weights, padding=1))
    return lambda: ttnn.to_memory_config(convolve(), ttnn.DRAM_MEMORY_CONFIG), expected


def bert_layer(device: Device, tokens: int = 128, width: int = 384, heads: int = 12) -> Workload:
    x = normal(1, tokens, width)
    sizes = {"qkv": (1, 3), "out": (1, 1), "up": (1, 4), "down": (4, 1)}
    host = {
        name: (normal(rows * width, columns * width, scale=(rows * width) ** -0.5), normal(1, columns * width))
        for name, (rows, columns) in sizes.items()
    }
    host |= {name: (normal(1, width), normal(1, width)) for name in ("norm1", "norm2")}
    weights = {name: upload(device, *pair) for name, pair in host.items()}
    (start,) = upload(device, x)

    def expected() -> Tensor:
        def linear(rows: Tensor, name: str) -> Tensor:
            return rows @ host[name][0] + host[name][1]

        def norm(rows: Tensor, name: str) -> Tensor:
            return functional.layer_norm(rows, [width]) * host[name][0] + host[name][1]

        context = functional.scaled_dot_product_attention(*heads_of(linear(x, "qkv"), heads))
        y = norm(x + linear(context.transpose(1, 2).flatten(2), "out"), "norm1")
        return norm(y + linear(functional.gelu(linear(y, "up")), "down"), "norm2")

    def program() -> Tensor:
        def linear(rows: Tensor, name: str, **options: Any) -> Tensor:
            return ttnn.linear(rows, weights[name][0], bias=weights[name][1], core_grid=device.core_grid, **options)

        def norm(rows: Tensor, residual: Tensor, name: str) -> Tensor:
            gamma, beta = weights[name]
            return ttnn.layer_norm(rows, residual_input_tensor=residual, weight=gamma, bias=beta, epsilon=1e-5)

        parts = ttnn.transformer.split_query_key_value_and_split_heads(
            linear(start, "qkv"), num_heads=heads, transpose_key=False
        )
        context = ttnn.transformer.scaled_dot_product_attention(*parts, is_causal=False)
        y = norm(linear(ttnn.transformer.concatenate_heads(context), "out"), start, "norm1")
        return norm(linear(linear(y, "up", activation="gelu"), "down"), y, "norm2")

    return program, expected()


def tuned_matmul(device: Device, size: int, element: str, fidelity: str) -> Workload:
    """As the vendor's GEMM report has it: the first operand and the result are sharded in L1."""
    a, b, dtype, tiles = normal(1, 1, size, size), normal(1, 1, size, size), getattr(ttnn, element), size // GRID // 32
    sharded = ttnn.create_sharded_memory_config(a.shape, ttnn.CoreGrid(y=GRID, x=GRID), ttnn.ShardStrategy.BLOCK)
    left, right = upload(device, a, b, dtype=dtype)
    blocks = ttnn.MatmulMultiCoreReuseMultiCastProgramConfig(
        compute_with_storage_grid_size=(GRID, GRID),
        in0_block_w=tiles,
        out_subblock_h=1,
        out_subblock_w=tiles,
        per_core_M=tiles,
        per_core_N=tiles,
        transpose_mcast=False,
        fused_activation=None,
    )
    arithmetic = ttnn.WormholeComputeKernelConfig(
        math_fidelity=getattr(ttnn.MathFidelity, fidelity), math_approx_mode=True, packer_l1_acc=True
    )
    result = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.BLOCK_SHARDED, ttnn.BufferType.L1)
    options = {"program_config": blocks, "memory_config": result, "dtype": dtype, "compute_kernel_config": arithmetic}
    return partial(ttnn.matmul, ttnn.to_memory_config(left, sharded), right, **options), a @ b


WORKLOADS: dict[str, Callable[..., Workload]] = {
    "add 1024x1024": sum_of_two,
    "gelu_chain 1024x1024": gelu_chain,
    "matmul 512x512x512": partial(matmul, size=512),
    "matmul 1024x1024x1024": partial(matmul, size=1024),
    "softmax 8x384x384": softmax,
    "layer_norm 384x1024": layer_norm,
    "argmax 1x1x32x32000": argmax,
    "masked_fill 1x1x19x19": partial(masked_fill, shape=(1, 1, 19, 19)),
    "masked_fill 64x49x49": partial(masked_fill, shape=(64, 49, 49)),
    "split_heads 384x16": split_heads,
    "conv 8x28x128": conv,
    "bert_layer 128x12": bert_layer,
}


def find_workload(name: str) -> Callable[..., Workload]:
    """A name such as 1024/bfloat16/HiFi2 is that of a tuned matmul."""
    if name in WORKLOADS:
        return WORKLOADS[name]
    size, element, fidelity = name.split("/")
    return partial(tuned_matmul, size=int(size), element=element, fidelity=fidelity)


def totals() -> dict[str, float]:
    simulator = ctypes.CDLL(os.environ["TTSIM_LIB"])
    simulator.tilewright_sim_counter.restype = ctypes.c_uint64
    counters = {name: simulator.tilewright_sim_counter(name.encode()) for name in ("dram_bytes", "math_core_cycles")}
    launches, cycles, nanoseconds = (ctypes.c_uint64 * 3).in_dll(ctypes.CDLL(None), "bridge_totals")
    compiling = os.times().children_user + os.times().children_system
    return counters | {"launches": launches, "cycles": cycles, "simulating": nanoseconds / 1e9, "compiling": compiling}


def download(tensor: Tensor) -> Tensor:
    """Without a dispatcher, this release scrambles the block-sharded tensors that it moves to or from the host."""
    return ttnn.to_torch(ttnn.to_memory_config(tensor, ttnn.DRAM_MEMORY_CONFIG))


def flatten(tensors: Any, convert: Callable[[Tensor], Tensor]) -> Tensor:
    tensors = tensors if isinstance(tensors, tuple | list) else [tensors]
    return torch.cat([convert(each).double().flatten() for each in tensors])


def measure(device: Device, name: str) -> None:
    torch.manual_seed(0)
    program, expected = find_workload(name)(device)
    before = totals()
    result = program()
    ttnn.synchronize_device(device)
    spent = {key: value - before[key] for key, value in totals().items()}
    both = torch.stack([flatten(result, download), flatten(expected, torch.as_tensor)])
    is_right = torch.corrcoef(both)[0, 1].item() >= LEAST_CORRELATION
    print(json.dumps({"name": name, "is_right": is_right, **spent}), flush=True)


def main() -> None:
    ttnn.device.EnablePersistentKernelCache()
    # Convolutions keep their tables in the small region of L1.
    device = ttnn.open_device(device_id=0, l1_small_size=16384)
    for name in sys.argv[1:]:
        measure(device, name)
    ctypes.CDLL(os.environ["TTSIM_LIB"]).tilewright_sim_print_hazards()
    ttnn.close_device(device)


if __name__ == "__main__":
    main()
