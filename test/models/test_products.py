"""How matrix products are fed. Small whole numbers make every result exact."""

import re

import numpy as np
import pytest
from harness import build, check, ints, normal, plan_of, reference, run, tool


def signs(rng, *shape, density=0.1):
    return (rng.choice([-1, 1], shape) * (rng.random(shape) < density)).astype(np.float32)


@pytest.mark.parametrize(
    ("rows", "depth", "columns"), [(1, 96, 4700), (5, 64, 6144), (280, 100, 1530), (570, 64, 2790), (290, 70, 250)]
)
def test_every_strip_is_computed_wherever_a_worker_starts(rng, rows, depth, columns):
    inputs = {"a": signs(rng, rows, depth), "b": signs(rng, depth, columns), "c": signs(rng, rows, columns)}
    check("p = MatMul(a, b)  y = Add(p, c)", inputs, precision="bf16", exact=True)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize(("batches", "tokens"), [(16, 197), (23, 70), (100, 33)])
def test_batches_share_a_panel_of_weights(rng, precision, batches, tokens):
    inputs = {"x": signs(rng, batches, tokens, 96), "q": signs(rng, batches, 8, 256, density=0.05)}
    body = "n = Neg(x)  k = MatMul(n, w)  t = Transpose<perm=[0,2,1]>(k)  y = MatMul(q, t)"
    check(body, inputs, {"w": signs(rng, 96, 256)}, precision=precision, exact=True)


def test_a_bias_of_zeros_leaves_the_residual_to_the_matrix_unit(rng, kernels):
    inputs = {"x": signs(rng, 70, 96), "r": signs(rng, 70, 64)}
    weights = {"w": signs(rng, 96, 64), "b": np.zeros(64, np.float32)}
    assert "tensix.map" not in kernels("p = MatMul(x, w)  s = Add(p, b)  y = Add(s, r)", inputs, weights, exact=True)


def test_all_workers_store_a_view_that_few_would_piece_together(rng, kernels):
    body = "s = Reshape(x, split)  t = Transpose<perm=[0,2,4,1,3,5]>(s)  p = Reshape(t, patches)  y = MatMul(p, w)"
    weights = {"split": ints(8, 3, 14, 16, 14, 16), "patches": ints(-1, 768), "w": signs(rng, 768, 768)}
    text = kernels(body, {"x": signs(rng, 8, 3, 224, 224)}, weights, exact=True)
    assert "lanewise domain [1568, 768]" in text


@pytest.mark.parametrize(
    ("batches", "groups", "members", "rows"), [(1, 2, 4, 1), (3, 4, 8, 1), (5, 1, 7, 1), (2, 3, 2, 5)]
)
def test_heads_that_share_keys_are_rows_of_one_product(rng, kernels, batches, groups, members, rows):
    inputs = {"q": signs(rng, batches, groups * members, rows, 64), "k": signs(rng, batches, groups, 1, 300, 64)}
    weights = {"wide": ints(batches, groups, members, 300, 64), "heads": ints(batches, -1, 300, 64)}
    body = "e = Expand(k, wide)  r = Reshape(e, heads)  t = Transpose<perm=[0,1,3,2]>(r)  y = MatMul(q, t)"
    assert re.search(rf"contract domain \[.*\b{members * rows}, ", kernels(body, inputs, weights, exact=True))


@pytest.mark.parametrize("precision", ["f32", "bf16"])
@pytest.mark.parametrize("heads", [3, 12, 35])
def test_heads_that_share_indices_are_gathered_by_rows(rng, kernels, precision, heads):
    inputs = {"x": np.round(normal(rng, heads, 70, 100, scale=9)), "at": rng.integers(-100, 100, (1, 70, 90))}
    body = "n = Neg(x)  all = Expand(at, shape)  y = GatherElements<axis=2>(n, all)"
    text = kernels(body, inputs, {"shape": ints(heads, 70, 90)}, precision, exact=True)
    assert not re.search(r"tensix.fetch .*(bf16|f32)", text)


TAILS = ["y = Add(b, z)", "t = Abs(b)  y = Neg(t)", "y = Mul(p, z)", "y = Relu(b)"]


def with_channels(plan, height, width, subblocks, page, steps):
    """Gives the plan's contraction the channels that such a blocking needs, as `sched/LoopNest.h` has them."""
    tile, chunks = 2048, -(-steps // page)
    segments = -(-chunks // 16)
    pagings = {
        "left": (min(chunks + 1, 16), height * page * tile),
        "right": (min(subblocks * chunks + 1, 16), page * width * tile),
        "left_norms": (segments, height * tile),
        "right_norms": (subblocks * segments, width * tile),
        "partial_sums": (1, height * width * 2 * tile),
    }
    head, channels, tail = re.fullmatch(
        r"(?s)(.*blocking<[^\n]*\n)((?:[^\n]*sched\.channel[^\n]*\n)+)(.*)", plan
    ).groups()
    if "partial_sums" not in channels:
        channels += "%partial = sched.channel partial_sums at 0 pages 1 of 0\n"
    slots = np.prod([int(count) for count in re.findall(r"(?:width|height) = (\d+)", head[head.index("blocking<") :])])
    address = int(re.search(r" at (\d+)", channels)[1])

    def resized(channel):
        nonlocal address
        cargo, pages, size = channel[1], int(channel[2]), int(channel[3])
        pages, size = pagings.get(cargo, (pages, size // slots * height * width if cargo == "addends" else size))
        at, address = address, address + pages * (size + 32)
        return f"channel {cargo} at {at} pages {pages} of {size}"

    return head + re.sub(r"channel (\w+) at \d+ pages (\d+) of (\d+)", resized, channels) + tail


@pytest.mark.parametrize("seed", range(16))
def test_any_blocking_gives_the_same_result(tmp_path, seed):
    """Puts a drawn blocking in place of the scheduler's."""
    rng = np.random.default_rng(seed)
    rows, depth, columns = rng.integers(200, 700), rng.choice([rng.integers(2, 200), 577, 600]), rng.integers(100, 400)
    inputs = {"x": signs(rng, rows, depth), "z": signs(rng, rows, columns, density=0.9)}
    weights = {"c": signs(rng, columns, density=0.9)}
    (weights if seed % 8 < 4 else inputs)["w"] = signs(rng, depth, columns)
    model = build(f"p = MatMul(x, w)  b = Add(p, c)  {TAILS[seed % 4]}", inputs, weights)
    plan = plan_of(model, "bf16")

    height, width = [(1, 1), (1, 4), (2, 2), (3, 1), (2, 1), (1, 3), (5, 1)][rng.integers(7)]
    steps = -(-depth // 32)
    page = rng.choice([1, rng.integers(1, min(steps, 5) + 1)])
    keeps = -(-steps // page) <= 8 and rng.random() < 0.6
    subblocks, streams = (rng.integers(1, 3), "false") if keeps else (1, "true")
    blocking = (
        f"blocking<width = {width}, subblocks = {subblocks}, depth = {page}, streams = {streams}, height = {height}>"
    )
    ir = tmp_path / "model.mlir"
    plan = with_channels(plan, height, width, subblocks, page, steps).replace("allocated synchronized", "")
    ir.write_text(re.sub(r"blocking<.*?>", blocking, plan))
    planned = tool("tt-opt", ir, "--sched-allocate", "--sched-synchronize")
    assert f"depth = {page}" in planned
    [y] = run((planned, 1), inputs, "bf16").outputs
    np.testing.assert_array_equal(y, reference(model, inputs)[0])
