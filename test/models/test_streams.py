"""Weights that are streamed: with a lead, and with bank affinity."""

import re

import numpy as np
import pytest
from harness import TOLERANCES, build, compare, normal, plan_of, reference, run


def layers(rng, rows, widths):
    body = " ".join(
        f"p{i} = MatMul(x{i}, w{i})  s{i} = Add(p{i}, b{i})  x{i + 1} = LayerNormalization(s{i}, g{i})"
        for i in range(len(widths) - 1)
    )
    weights = {}
    for i, (depth, width) in enumerate(zip(widths, widths[1:], strict=False)):
        weights |= {f"w{i}": normal(rng, depth, width, scale=depth**-0.5), f"b{i}": normal(rng, width)}
        weights[f"g{i}"] = 1 + normal(rng, width, scale=0.1)
    inputs = {"x0": normal(rng, rows, widths[0])}
    return build(f"{body} y = Identity(x{len(widths) - 1})", inputs, weights), inputs


@pytest.mark.parametrize(("rows", "widths"), [(1, [1504, 9980, 3072, 6908]), (20, [2048, 7000, 2208, 5004, 2048])])
def test_weights_start_to_arrive_early(rng, rows, widths):
    model, inputs = layers(rng, rows, widths)
    plan = plan_of(model, "bf16")
    assert re.search(r"sched\.channel right .* from", plan)
    [got], [expected] = run((plan, 1), inputs, "bf16").outputs, reference(model, inputs)
    compare(got, expected, TOLERANCES["bf16"])
    assert np.linalg.norm(got - expected) < 1e-2 * np.linalg.norm(expected)
