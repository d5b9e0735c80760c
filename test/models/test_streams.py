"""Weights that are streamed: with a lead, and with bank affinity."""

import re

import numpy as np
import pytest
from harness import TOLERANCES, build, compare, normal, plan_of, reference, run


def tied_layers(rng, rows, width, hidden, count):
    """Each use of the weights would need space of its own in L1."""
    body = " ".join(
        f"""n{i} = LayerNormalization(x{i}, gain)  u{i} = MatMul(n{i}, up)  b{i} = Add(u{i}, bias)  h{i} = Relu(b{i})
        d{i} = MatMul(h{i}, down)  x{i + 1} = Add(x{i}, d{i})"""
        for i in range(count)
    )
    weights = {
        "gain": 1 + normal(rng, width, scale=0.1),
        "up": normal(rng, width, hidden, scale=width**-0.5),
        "bias": normal(rng, hidden),
        "down": normal(rng, hidden, width, scale=hidden**-0.5),
    }
    inputs = {"x0": normal(rng, rows, width)}
    return build(f"{body} y = Identity(x{count})", inputs, weights), inputs


def check_plan(plan, model, inputs):
    [got], [expected] = run((plan, 1), inputs, "bf16").outputs, reference(model, inputs)
    compare(got, expected, TOLERANCES["bf16"])
    assert np.linalg.norm(got - expected) < 1e-2 * np.linalg.norm(expected)


@pytest.mark.parametrize(("rows", "width", "hidden"), [(1, 1024, 2100), (40, 672, 2500)])
def test_weights_start_to_arrive_early(rng, rows, width, hidden):
    model, inputs = tied_layers(rng, rows, width, hidden, 3)
    plan = plan_of(model, "bf16", worker_rows=1)
    assert re.search(r"sched\.channel right .* from", plan)
    check_plan(plan, model, inputs)


def test_workers_take_the_columns_of_their_nearest_channel(rng):
    model, inputs = tied_layers(rng, 3, 768, 6900, 6)
    plan = plan_of(model, "bf16")
    assert re.search(r"blocking<.*lead.*bank_affinity", plan)
    check_plan(plan, model, inputs)
