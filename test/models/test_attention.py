"""Attention as one pipeline: the exponentials beside the next product, and the softmax in parts."""

import numpy as np
import pytest
from harness import build, normal, plan_of, reference, run

SCORES = "t = Transpose<perm = [0, 2, 1]>(k)  s = MatMul(q, t)"


def attention(rng, heads, queries, keys, width, mask=None):
    inputs = {
        "q": normal(rng, heads, queries, width, scale=2 * width**-0.5),
        "k": normal(rng, heads, keys, width),
        "v": normal(rng, heads, keys, width),
    }
    if mask is None:
        return build(f"{SCORES}  p = Softmax(s)  y = MatMul(p, v)", inputs), inputs
    inputs["mask"] = mask
    return build(f"{SCORES}  m = Add(s, mask)  p = Softmax(m)  y = MatMul(p, v)", inputs), inputs


def assert_close(got, expected):
    """Rounding a score of up to 8 to bf16 moves its weight by up to 2^-6."""
    np.testing.assert_allclose(got, expected, rtol=0, atol=2**-5 * np.abs(expected).max())
    assert np.sum(got * expected) / np.sum(expected**2) == pytest.approx(1, abs=3e-3)


@pytest.mark.parametrize(("heads", "queries", "keys"), [(24, 384, 384), (70, 150, 224)])
def test_exponentials_run_beside_the_next_product(rng, heads, queries, keys):
    model, inputs = attention(rng, heads, queries, keys, 64)
    plan = plan_of(model, "bf16")
    assert " beside " in plan
    assert_close(run((plan, 1), inputs, "bf16").outputs[0], reference(model, inputs)[0])


@pytest.mark.parametrize("hidden", [-np.inf, np.finfo(np.float32).min])
def test_a_softmax_in_parts_hides_whole_parts(rng, hidden):
    mask = np.zeros((8, 1, 1024), np.float32)
    for head in range(8):
        mask[head, :, 130 * head + 7 :] = hidden
    mask[7, :, :600] = hidden
    model, inputs = attention(rng, 8, 3, 1024, 64, mask)
    plan = plan_of(model, "bf16", assume=["parts of a softmax: 8"])
    assert_close(run((plan, 1), inputs, "bf16").outputs[0], reference(model, inputs)[0])


def test_parts_with_far_apart_maxima_are_rescaled(rng):
    steps = np.repeat(np.array([-24, 0, -1, -120], np.float32), 128).reshape(1, 1, 512)
    model, inputs = attention(rng, 2, 280, 512, 32, steps)
    plan = plan_of(model, "bf16", assume=["parts of a softmax: 4"])
    assert_close(run((plan, 1), inputs, "bf16").outputs[0], reference(model, inputs)[0])


@pytest.mark.parametrize(("keys", "parts"), [(1000, 8), (37 * 32, 8), (259, 3)])
def test_the_last_part_of_a_softmax_may_be_shorter(rng, keys, parts):
    """The scores are negative, so a padded key with a score of zero would outweigh all."""
    model, inputs = attention(rng, 8, 3, keys, 64, np.full((8, 1, keys), -6, np.float32))
    plan = plan_of(model, "bf16", assume=[f"parts of a softmax: {parts}"])
    assert f"domain [{parts}, 8, 3" in plan
    assert_close(run((plan, 1), inputs, "bf16").outputs[0], reference(model, inputs)[0])


def test_a_softmax_in_parts_averages_a_row_of_the_lowest_f32(rng):
    """A ramp of positions keeps the scores in f32, whose lowest value lies below that of bf16."""
    bias = np.tile(np.arange(256, dtype=np.float32) * 0.05, (2, 5, 1))
    bias[:, 0] = np.finfo(np.float32).min
    _, inputs = attention(rng, 2, 5, 256, 32)
    model = build(f"{SCORES}  m = Add(s, bias)  p = Softmax(m)  y = MatMul(p, v)", inputs, {"bias": bias})
    plan = plan_of(model, "bf16", assume=["parts of a softmax: 4"])
    assert_close(run((plan, 1), inputs, "bf16").outputs[0], reference(model, inputs)[0])
