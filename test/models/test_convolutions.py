"""Windows that the unpacker takes from patches. Small integers keep every sum exact, so one wrong row shows."""

import os
import re

import numpy as np
import pytest
from harness import build, check, ints, plan_of

SEEDS = range(*map(int, os.environ.get("TILEWRIGHT_SEEDS", "0:40").split(":")))
ON_MATRIX_UNIT = ["channels: last", "patches: yes"]


def image(rng, *shape):
    return rng.integers(-3, 4, shape).astype(np.float32)


def filters(rng, *shape):
    """About twenty ones and minus ones each."""
    is_kept = rng.random(shape) < 20 / np.prod(shape[1:])
    return (is_kept * rng.choice([-1, 1], shape)).astype(np.float32)


@pytest.mark.parametrize(
    ("attributes", "shape", "kernel"),
    [
        ("pads=[1,1,1,1]", (3, 64, 19, 23), (96, 64, 3, 3)),
        ("pads=[1,1,1,1]", (4, 256, 7, 7), (512, 256, 3, 3)),
        ("pads=[1,1,1,1], strides=[2,2]", (2, 64, 29, 30), (64, 64, 3, 3)),
        ("pads=[2,0,1,4], dilations=[2,3]", (1, 91, 20, 41), (33, 91, 3, 2)),
        ("pads=[3,3,3,3], strides=[2,2]", (2, 3, 64, 64), (64, 3, 7, 7)),
        ("pads=[1,1,1,1], group=144", (1, 144, 28, 28), (144, 1, 3, 3)),
        ("pads=[3,3,3,3], group=96", (2, 96, 7, 7), (96, 1, 7, 7)),
        ("pads=[1,1,1,1], group=6", (1, 72, 14, 14), (48, 12, 3, 3)),
        ("pads=[16,15], group=4", (1, 192, 199), (192, 48, 32)),
        ("pads=[15,15], group=64", (2, 64, 150), (64, 1, 31)),
        ("pads=[6,6,6,6], group=32", (1, 32, 14, 14), (32, 1, 13, 13)),
        ("pads=[1,1,1,1,1,1]", (2, 32, 5, 9, 11), (32, 32, 3, 3, 3)),
    ],
)
def test_windows_come_from_patches(kernels, attributes, shape, kernel):
    rng = np.random.default_rng(0)
    weights = {"w": filters(rng, *kernel), "b": image(rng, kernel[0])}
    body, inputs = f"y = Conv<{attributes}>(x, w, b)", {"x": image(rng, *shape)}
    assert "tensix.window_matmul" in kernels(body, inputs, weights, exact=True, assume=ON_MATRIX_UNIT)


@pytest.mark.parametrize(
    ("body", "shape", "kernel"),
    [
        ("t = Resize(x, , twice)  y = Conv<pads=[1,1,1,1]>(t, w)", (1, 64, 9, 11), (32, 64, 3, 3)),
        ("y = ConvTranspose<strides=[2,2], pads=[1,1,0,0]>(x, w)", (1, 64, 20, 21), (64, 32, 3, 3)),
        (
            "c = Conv<pads=[1,1,1,1], group=16>(x, w)  y = Slice(c, one, far, one, two)",
            (2, 32, 14, 14),
            (32, 2, 3, 3),
        ),
        ("t = Neg(x)  c = Conv<pads=[2,2], group=20>(t, w)  y = Add(c, t)", (2, 40, 300), (40, 2, 5)),
    ],
)
def test_views_around_a_convolution_keep_its_patches(kernels, body, shape, kernel):
    rng = np.random.default_rng(0)
    numbers = {"twice": np.float32([1, 1, 2, 2]), "one": ints(1), "two": ints(2), "far": ints(99)}
    given = {name: array for name, array in numbers.items() if name in body} | {"w": filters(rng, *kernel)}
    assert "tensix.window_matmul" in kernels(body, {"x": image(rng, *shape)}, given, exact=True, assume=ON_MATRIX_UNIT)


@pytest.mark.parametrize(("before", "after"), [(1, 0), (0, 33), (-1, 0)])
def test_a_product_of_one_step_may_read_shifted_rows(before, after):
    rng = np.random.default_rng(0)
    weights = {"pads": ints(0, before, 0, 0, after, 0), "w": filters(rng, 32, 32)}
    body = "t = Neg(x)  v = Pad(t, pads)  y = MatMul(v, w)"
    check(body, {"x": image(rng, 4, 197, 32)}, weights, precision="bf16", exact=True)


@pytest.mark.parametrize(("kernel", "strides"), [([3, 3], [2, 2]), ([7, 2], [3, 2]), ([1, 5], [2, 4])])
def test_an_infinity_reaches_only_its_own_taps_of_a_transposed_convolution(kernel, strides):
    rng = np.random.default_rng(0)
    x, weights = image(rng, 2, 32, 16, 17), {"w": np.abs(image(rng, 32, 16, *kernel)) + 1, "b": image(rng, 32)}
    x[0, 1, 2, 3] = np.inf
    check(f"y = ConvTranspose<group=2, strides={strides}, pads=[0,1,0,0]>(x, w, b)", {"x": x}, weights, exact=True)


def test_a_pool_pads_its_patches_with_minus_infinity(kernels):
    rng = np.random.default_rng(0)
    body = "c = Conv(x, w, b)  p = MaxPool<kernel_shape=[3,3], strides=[2,2], pads=[1,1,1,1]>(c)  y = Conv(p, v)"
    picks = np.eye(64, dtype=np.float32)[:, :, None, None]
    weights = {"w": picks, "b": np.full(64, -9, np.float32), "v": picks[::-1]}
    text = kernels(body, {"x": image(rng, 3, 64, 30, 26)}, weights, exact=True, assume=["patches: yes"])
    assert "tensix.window_load" in text
    assert f"fill {0xFF80}" in text


@pytest.mark.parametrize(("ceiling", "is_packers"), [(6, True), (-2, False)])
def test_the_packer_takes_the_floor_of_a_clip_at_zero(rng, kernels, ceiling, is_packers):
    weights = {"w": filters(rng, 64, 32, 1, 1), "top": np.float32(ceiling)}
    text = kernels("c = Conv(x, w)  r = Relu(c)  y = Min(r, top)", {"x": image(rng, 1, 32, 8, 8)}, weights, exact=True)
    assert ("rectifies" in text) == is_packers


def window_strides(text):
    return {int(stride) for stride in re.findall(r"tensix.window_matmul .* window \[(\d+),", text)}


def regions_of(text):
    """The tilings of each region's generics."""
    return [re.findall(r"tt.generic (\w+) domain", region) for region in text.split("sched.region")[1:]]


@pytest.mark.parametrize(
    ("attributes", "shape", "kernel"),
    [
        ("pads=[1,1,1,1], strides=[2,2]", (2, 64, 13, 29), (64, 64, 3, 3)),
        ("pads=[1,1,1,1], strides=[2,2]", (2, 32, 12, 20), (33, 32, 4, 4)),
        ("pads=[0,2,1,4], strides=[1,3], dilations=[1,2]", (1, 40, 9, 41), (32, 40, 2, 5)),
        ("pads=[2,2], strides=[4]", (2, 96, 399), (64, 96, 7)),
    ],
)
def test_a_stride_becomes_unit_windows_over_planes(rng, kernels, attributes, shape, kernel):
    body, assume = f"y = Conv<{attributes}>(x, w)", [*ON_MATRIX_UNIT, "stride: planes"]
    text = kernels(body, {"x": image(rng, *shape)}, {"w": filters(rng, *kernel)}, exact=True, assume=assume)
    assert window_strides(text) == {1}


def test_the_producer_of_a_strided_image_writes_its_planes(rng, kernels):
    body = """t = Transpose<perm=[0,3,1,2]>(x)  e = Conv(t, v)  r = Relu(e)
              c = Conv<pads=[1,1,1,1], strides=[2,2]>(r, w)  y = Transpose<perm=[0,2,3,1]>(c)"""
    weights = {"v": np.eye(32, dtype=np.float32)[np.arange(128) % 32, :, None, None], "w": filters(rng, 32, 128, 3, 3)}
    assume = [*ON_MATRIX_UNIT, "stride: planes from the producer", "copied operand: no", "parts of a sum: 1"]
    text = kernels(body, {"x": image(rng, 2, 32, 32, 32)}, weights, exact=True, assume=assume)
    assert regions_of(text) == [["contract"], ["contract"]]
    assert window_strides(text) == {2, 1}


@pytest.mark.parametrize(("activation", "copies"), [("Relu", 0), ("Sigmoid", 1)])
def test_a_producer_that_keeps_zeros_fills_the_last_tile_of_channels(rng, kernels, activation, copies):
    body = f"""t = Transpose<perm=[0,3,1,2]>(x)  e = Conv(t, v, b)  r = {activation}(e)
               c = Conv<pads=[1,1,1,1]>(r, w)  y = Transpose<perm=[0,2,3,1]>(c)"""
    weights = {"v": filters(rng, 72, 32, 1, 1), "b": image(rng, 72), "w": filters(rng, 32, 72, 3, 3)}
    text = kernels(body, {"x": image(rng, 2, 32, 32, 32)}, weights, assume=ON_MATRIX_UNIT)
    assert text.count("tt.generic lanewise") == copies


@pytest.mark.parametrize(
    ("convolution", "pool", "shape", "kernel", "answer"),
    [
        ("<pads=[1,1,1,1]>", "MaxPool<kernel_shape=[2,2]", (2, 32, 15, 21), (32, 32, 3, 3), "over phases"),
        ("<strides=[2,2]>", "MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]", (2, 3, 43, 50), (64, 3, 7, 7), "over phases"),
        ("", "MaxPool<kernel_shape=[3,2], ceil_mode=1", (1, 24, 22, 19), (48, 24, 3, 3), "over the phases of lines"),
        ("", "AveragePool<kernel_shape=[2,2]", (2, 32, 12, 16), (32, 32, 1, 1), "over phases"),
    ],
)
def test_a_pool_combines_the_phases_of_a_convolution(rng, kernels, convolution, pool, shape, kernel, answer):
    weights = {"w": filters(rng, *kernel), "b": image(rng, kernel[0]) - 9}
    body = f"c = Conv{convolution}(x, w, b)  y = {pool}, strides=[2,2]>(c)"
    text = kernels(body, {"x": image(rng, *shape)}, weights, exact=True, assume=[f"pool: {answer}"])
    maxima_in_steps = text.count("from [0xFF800000")
    assert maxima_in_steps == (0 if answer == "over phases" else 1)


def test_a_pool_runs_in_the_region_of_its_convolution(rng, kernels):
    body = """t = Transpose<perm=[0,3,1,2]>(x)  c = Conv<pads=[1,1,1,1]>(t, w)  r = Relu(c)
              p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)  y = Transpose<perm=[0,2,3,1]>(p)"""
    weights, assume = {"w": filters(rng, 32, 32, 3, 3)}, [*ON_MATRIX_UNIT, "pool: over phases"]
    text = kernels(body, {"x": image(rng, 9, 32, 32, 32)}, weights, exact=True, assume=assume)
    assert regions_of(text)[-1][-2:] == ["lanewise", "lanewise"]
    # The unpooled image would not fit in L1.
    large = build(body, {"x": np.zeros((16, 224, 224, 32), np.float32)}, {"w": filters(rng, 64, 32, 3, 3)})
    assert regions_of(plan_of(large, "bf16", assume=assume))[-1] == ["contract", "lanewise", "lanewise"]


@pytest.mark.parametrize(
    ("pieces", "reader", "precision"),
    [
        ("n, z, x", "y = Conv<pads=[1,1,1,1]>(j, w, b)", "f32"),
        ("n, z, x", "p = MaxPool<kernel_shape=[3,3], strides=[2,2]>(j)  y = Conv(p, w, b)", "bf16"),
        ("z, n", "r = Relu(j)  y = Conv(r, w, b)", "bf16"),
        ("z, n", "c = Conv(j, w, b)  v = Neg(w)  d = Conv(j, v)  y = Mul(c, d)", "f32"),
    ],
)
def test_the_readers_of_a_concatenation_take_its_pieces(rng, kernels, pieces, reader, precision):
    body, channels = f"n = Neg(x)  j = Concat<axis=1>({pieces})  {reader}", 24 + 32 * pieces.count(",")
    weights = {"w": filters(rng, 20, channels, 3, 3), "b": image(rng, 20)}
    inputs = {"x": image(rng, 2, 32, 11, 13), "z": image(rng, 2, 24, 11, 13)}
    text = kernels(body, inputs, weights, precision, exact=True, assume=["pieces read in place: yes"])
    assert not re.search(rf"tt.generic \w+ domain \[[^]]*\b{channels}\b", text)


def draw_windows(rng, shape):
    kernel = rng.choice([1, 2, 3, 3, 3, 5, 7], len(shape))
    dilations = rng.choice([1, 1, 1, 2], len(shape))
    spans = (kernel - 1) * dilations + 1
    before, after = (np.where(rng.random() < 0.6, spans // 2, rng.integers(0, spans)) for _ in range(2))
    after = np.maximum(after, spans - before - shape)
    pads = [*before.tolist(), *after.tolist()]
    strides = rng.choice([1, 1, 1, 2, 2, 3], len(shape))
    return kernel.tolist(), f"pads={pads}, strides={strides.tolist()}, dilations={dilations.tolist()}"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_convolution(seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.choice([1, 2, 2, 2, 2, 3]))
    extents = rng.integers(2, {1: 300, 2: 40, 3: 11}[rank], rank)
    groups, each = [(1, 3), (1, 24), (1, 32), (1, 64), (1, 91), (40, 1), (64, 1), (6, 8), (3, 48), (5, 12)][seed % 10]
    made = groups * int(rng.choice([1, 1, 2, each] if groups > 1 else [1, 20, 32, 64, 130]))
    kernel, attributes = draw_windows(rng, extents)
    x, last = image(rng, rng.choice([1, 1, 2, 5]), groups * each, *extents), list(range(2, rank + 2))
    weights = {"w": filters(rng, made, each, *kernel), "b": image(rng, made)}
    before = "t = Identity(x)"
    if rng.random() < 0.5:
        x, before = np.moveaxis(x, 1, -1).copy(), f"t = Transpose<perm={[0, rank + 1, *range(1, rank + 1)]}>(x)"
    operator = "Conv"
    if groups == 1 and rng.random() < 0.2:
        operator, weights["w"] = "ConvTranspose", weights["w"].swapaxes(0, 1).copy()
        attributes = f"strides={rng.choice([1, 2, 2, 3], rank).tolist()}"
    pool = f"kernel_shape={[3] * rank}, pads={[1] * 2 * rank}, strides={rng.choice([1, 2], rank).tolist()}"
    after = rng.choice(
        [
            "y = Relu(c)",
            f"y = Transpose<perm={[0, *last, 1]}>(c)",
            f"p = MaxPool<{pool}>(c)  y = Transpose<perm={[0, *last, 1]}>(p)",
        ]
    )
    body = f"{before}  a = Neg(t)  c = {operator}<group={groups}, {attributes}>(a, w, b)  {after}"
    check(body, {"x": x}, weights, precision=rng.choice(["bf16", "bf16", "bfp8"]), exact=True)


def test_a_long_kernel_in_f32_needs_no_element_copies(rng, kernels):
    body, weights = "t = Neg(x)  y = Conv<group=2, pads=[64,63]>(t, w)", {"w": filters(rng, 64, 16, 128)}
    assert "tensix.fetch" not in kernels(body, {"x": image(rng, 1, 32, 200)}, weights, "f32", exact=True)
