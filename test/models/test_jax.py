"""StableHLO as JAX writes it, against JAX on the CPU."""

import random
import subprocess
import warnings

import harness
import numpy as np
import pytest

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax
rng = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    return harness.normal(rng, *shape, scale=scale)


def integers(*shape, low=0, high=9, dtype=np.int32):
    return rng.integers(low, high, shape).astype(dtype)


def text_of(function, inputs, form="usual"):
    jitted = jax.jit(function, keep_unused=True)
    if form == "exported":
        return jax.export.export(jitted, platforms=["tilewright"])(*inputs).mlir_module()
    module = jitted.trace(*inputs).lower(lowering_platforms=("tilewright",)).compiler_ir()
    return module.operation.get_asm(print_generic_op_form=form == "generic")


def imported(text):
    return subprocess.run(["tt-opt", "--tt-import"], input=text, capture_output=True, text=True, check=True).stdout


def check(function, *inputs, precision="f32", form="usual", tolerance=None):
    expected = jax.tree.leaves(jax.jit(function)(*inputs))
    text = text_of(function, inputs, form)
    result = harness.run((text, len(expected)), dict(enumerate(jax.tree.leaves(inputs))), precision)
    for number, (got, right) in enumerate(zip(result.outputs, expected, strict=True)):
        try:
            harness.compare(got, np.asarray(right), tolerance or harness.TOLERANCES[precision])
        except AssertionError as error:
            raise AssertionError(f"result {number}") from error
    return result


def layer_norm(x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred * centred).mean(-1, keepdims=True) + 1e-5)


BLOCK = {name: normal(48, 48, scale=0.15) for name in "qkvo"}
BLOCK |= {"up": normal(48, 100, scale=0.15), "down": normal(100, 48, scale=0.1)}


def transformer_block(x):
    query, key, value = ((layer_norm(x) @ BLOCK[name]).reshape(*x.shape[:2], 4, 12) for name in "qkv")
    x = x + jax.nn.dot_product_attention(query, key, value, is_causal=True).reshape(x.shape) @ BLOCK["o"]
    return x + jax.nn.gelu(layer_norm(x) @ BLOCK["up"]) @ BLOCK["down"]


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_transformer_block(precision):
    check(transformer_block, normal(2, 19, 48), precision=precision)


def convolve(x, w, strides=(1, 1), padding="SAME", **options):
    return lax.conv_general_dilated(x, w, strides, padding, dimension_numbers=("NHWC", "HWIO", "NHWC"), **options)


NETWORK = {"first": normal(3, 3, 3, 8, scale=0.3), "depthwise": normal(3, 3, 1, 8, scale=0.3), "last": normal(32, 5)}


def network(weights, x):
    x = lax.reduce_window(
        jax.nn.relu(convolve(x, weights["first"])), -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"
    )
    x = jnp.tanh(convolve(x, weights["depthwise"], (2, 2), feature_group_count=8))
    x = lax.reduce_window(x, 0.0, lax.add, (1, 2, 2, 1), (1, 1, 1, 1), "VALID") / 4
    return jax.nn.log_softmax(x.reshape(len(x), -1) @ weights["last"])


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_convolutional_network(precision):
    check(lambda x: network(NETWORK, x), normal(2, 11, 12, 3), precision=precision, form="exported")


def test_gradient():
    def loss(weights, x, labels):
        return -jnp.take_along_axis(network(weights, x), labels[:, None], 1).mean()

    weights = NETWORK | {"last": normal(8, 5)}
    check(jax.value_and_grad(loss, (0, 1)), weights, normal(2, 5, 5, 3), integers(2, high=5), form="generic")


@pytest.mark.parametrize(("steps", "reverse"), [(3, False), (67, False), (64, True)])
def test_scan(steps, reverse):
    weights = normal(7, 7, scale=0.3)

    def step(state, x):
        state = jnp.tanh(state @ weights + x)
        # With so many ops, only the short scan is unrolled.
        for _ in range(20):
            state = state * 0.99 + 0.01
        return state, state.sum(0)

    def scan(first, xs):
        return lax.scan(step, first, xs, reverse=reverse)

    inputs = normal(3, 7), normal(steps, 7)
    assert ("scf.for" in imported(text_of(scan, inputs))) == (steps > 3)
    check(scan, *inputs)


def test_branches_and_loops():
    def function(x, n):
        doubled = lax.while_loop(lambda y: jnp.abs(y).max() < 50, lambda y: y * 2, x)
        chosen = [lax.switch(n + i, [jnp.sin, jnp.cos, jnp.negative], x) for i in (-4, -2, 5)]
        return doubled, chosen, lax.cond(n > 1, jnp.exp, jnp.abs, x), lax.fori_loop(0, n, lambda i, y: y + i, x)

    check(function, normal(3, 5), np.int32(3))


def movement(x, y, i):
    return (
        x[1:, ::-2, 1:4],
        lax.pad(x, y[0, 0], [(1, -1, 2), (0, 2, 0), (-2, 0, 1)]),
        lax.pad(i, 7, [(0, 0, 1), (1, 0, 0)]),
        lax.broadcast_in_dim(y, (2, 7, 3, 5), (1, 3)),
        jnp.concatenate([x[0], y.T]),
        lax.dynamic_slice(x, (i[0, 0], i[0, 1] - 9, 1), (1, 3, 2)),
        lax.dynamic_update_slice(x, y[None, :2, :3], (i[0, 0], i[1, 0], 2)),
        lax.dynamic_update_index_in_dim(x, y.T, i[1, 1], 0),
        lax.optimization_barrier((x, i)),
        y.at[i[1] % 3].apply(jnp.sin),
    )


def indexing(x, y, i):
    rows = jax.vmap(lambda row, start: lax.dynamic_slice(row, (start, 0), (2, 7)))
    return (
        x[i],
        x[:, i[0], i[1]],
        jnp.take(y, i, axis=1, mode="fill", fill_value=-1),
        jnp.take_along_axis(x[:2], i[:, None] % 7, 2),
        rows(x, i[0, :3]),
        y.at[i[0]].add(x[0, :4, :5]),
        y.at[i[0], i[1]].max(x[0, 0, :4]),
        y.at[:, i[0, 0]].set(x[0, 0]),
        y.at[2:4, 1].multiply(3),
        y.at[i[0]].subtract(1),
        jax.vmap(lambda row, at: row.at[at].add(1))(y[:2], i),
        jax.grad(lambda x: (rows(x, i[0, :3]) ** 2).sum())(x),
    )


def reductions(x, y, i):
    holed = jnp.where(x > 1.5, jnp.nan, jnp.round(x))
    pairs = lax.reduce((x, -x), (np.float32(0), np.float32(9)), lambda a, b: (a[0] + b[0], lax.min(a[1], b[1])), (0, 2))
    return (
        (x.sum((0, 2)), x.min(1, initial=-1.0), (x > 0).any(0), i.prod(1), jnp.bitwise_xor.reduce(i, 1), pairs),
        (holed.argmax(2), holed.argmin(1), i.argmax(0), lax.top_k(x, 3)),
        (x.cumsum(2), lax.cummax(x, 1, reverse=True), i.cumprod(1), lax.cumlogsumexp(x, 2)),
        lax.reduce_window(x, np.inf, lax.min, (2, 1, 3), (1, 2, 2), [(0, 1), (1, 0), (2, 2)], (1, 2, 1), (1, 1, 2)),
        (jnp.sort(holed), jnp.argsort(holed, 1, descending=True), jnp.lexsort(i % 3)),
    )


def products(x, y, i):
    image, square = x[None], y.T @ y + 3 * jnp.eye(5)
    factor = jnp.linalg.cholesky(square)
    return (
        jnp.einsum("abc,cb->a", x, y),
        jnp.einsum("abc,dbc->bad", x, x),
        jnp.einsum("ab,c->cab", y, x[0, 0]),
        lax.dot(i.astype(np.int8), i.T.astype(np.int8) * 14, preferred_element_type=np.int32),
        convolve(image, x[..., None][:2, :2], (2, 1), [(-1, 2), (0, 1)], rhs_dilation=(1, 2)),
        convolve(image, x[..., None][:2, :3], (1, 1), [(2, 0), (4, -1)], lhs_dilation=(2, 3)),
        convolve(image, x[..., None][:2, :3], (2, 2), [(1, 1), (1, 1)], lhs_dilation=(2, 3)),
        factor,
        lax.linalg.triangular_solve(factor, y, lower=True),
        lax.linalg.triangular_solve(square, y.T, left_side=True, transpose_a=True, unit_diagonal=True),
    )


def elements(x, y, i):
    bits, edges = lax.bitcast_convert_type(x, np.uint32), jnp.append(y * 1e9, jnp.array([np.nan, np.inf, -0.5]))
    return (
        (jnp.arctan2(x, x[0] * (x[1] > 0)), jnp.cbrt(x), lax.round(jnp.round(x * 2) / 2), lax.erfc(x)),
        (lax.erf_inv(jnp.tanh(x)), jnp.isfinite(edges), edges.astype(np.int32), (x * 99).astype(np.uint8)),
        (
            lax.population_count(bits),
            lax.clz(i),
            lax.shift_right_logical(-i, i * 4),
            lax.shift_right_arithmetic(bits, np.uint32(5)),
        ),
        (lax.bitcast_convert_type(i, np.int8), lax.bitcast_convert_type(i.astype(np.uint8), np.int32)),
        (lax.reduce_precision(x * x * 9, 3, 2), lax.clamp(-0.5, x, y.T[None] + 9 + x), (i > 3) > (i > 5)),
        jax.random.bits(jax.random.key(i[0, 0]), (3, 5)),
    )


@pytest.mark.parametrize("group", [movement, indexing, reductions, products, elements])
def test_ops(group):
    inputs = normal(3, 5, 7), normal(7, 5), np.int32([[1, 8, 1, 0], [2, 6, 3, 9]])
    check(group, *inputs)
    assert imported(text_of(group, inputs)) == imported(text_of(group, inputs, "generic"))


def calls_of(function):
    """Arguments to try, of which the arrays are inputs."""
    a, b, square = np.abs(normal(4, 6)) + 0.25, normal(4, 6), normal(5, 5)
    i, j, line = integers(4, 6, low=1), integers(4, 6, low=1), normal(9)
    for arguments in [(b, a), (i, j), (b,), (i,), (b, 1), (square, square), (line, line), (line,), (b > 0, a, b), (5,)]:
        arrays = [each for each in arguments if isinstance(each, np.ndarray)]
        count = len(arrays)

        def call(*inputs, arguments=arguments, count=count):
            return function(*inputs[:count], *arguments[count:])

        yield call, arrays or [b]


def is_real(results):
    leaves = jax.tree.leaves(results)
    return leaves and all(leaf.dtype.kind in "biuf" and leaf.dtype.isbuiltin == 1 for leaf in leaves)


def draw_functions(seed):
    """Those of `jax.numpy` and `jax.lax` that take one of a few simple lists of arguments, and give real numbers."""
    names = [(module, name) for module in (jnp, lax) for name in dir(module) if name[0].islower()]
    for module, name in random.Random(seed).sample(names, len(names)):
        with warnings.catch_warnings(action="ignore"):
            function = getattr(module, name, None)
            # These read or write files or settings, or give what nothing has defined.
            if not callable(function) or name.startswith(("load", "save", "from", "set_", "print", "empty", "rng_")):
                continue
            for call, inputs in calls_of(function):
                try:
                    if is_real(jax.eval_shape(call, *inputs)) and "complex" not in text_of(call, inputs, "exported"):
                        yield f"{module.__name__}.{name}", call, inputs
                        break
                except Exception:
                    continue


def test_functions_drawn_at_random():
    for _, (name, call, inputs) in zip(range(30), draw_functions(19), strict=False):
        print(name)
        check(call, *inputs, form="exported")


def test_top_k_ranks_by_the_total_order():
    x = np.float32([[1, -np.inf, np.inf, np.nan], [-np.nan, -0.0, 0.0, -2]])
    check(lambda x: lax.top_k(x, 3)[1], x)
