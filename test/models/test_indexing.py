"""Gathers and scatters in which each element has an index of its own."""

import numpy as np
import pytest
from harness import ToolError, build, check, ints, normal, plan_of, run

BY_SELECTION = ["gather by selection: yes"]


@pytest.mark.parametrize(
    ("kind", "precision"), [(np.float32, "f32"), (np.float32, "bf16"), (np.int64, "f32"), (np.bool_, "f32")]
)
@pytest.mark.parametrize(("shape", "axis", "count"), [((50, 17, 65), 1, 1), ((70, 40), 1, 33), ((9, 200), 0, 45)])
def test_a_short_axis_is_selected_from(rng, shape, axis, count, kind, precision):
    x = normal(rng, *shape, scale=99) > 0 if kind == np.bool_ else normal(rng, *shape, scale=99).astype(kind)
    at = rng.integers(-shape[axis], shape[axis], (*shape[:axis], count, *shape[axis + 1 :]))
    inputs = {"x": x, "at": at}
    plan = plan_of(build(f"y = GatherElements<axis={axis}>(x, at)", inputs), precision, assume=BY_SELECTION)
    np.testing.assert_array_equal(run((plan, 1), inputs, precision).outputs[0], np.take_along_axis(x, at, axis))


def test_a_selection_keeps_every_bit(rng):
    x = rng.integers(0, 2**32, (70, 20), np.uint32).view(np.float32)
    x[:, :3] = [np.nan, -0.0, 1e-42]
    inputs = {"x": x, "at": rng.integers(0, 20, (70, 50))}
    plan = plan_of(build("y = GatherElements<axis=1>(x, at)", inputs), "f32", assume=BY_SELECTION)
    assert run((plan, 1), inputs).outputs[0].tobytes() == np.take_along_axis(x, inputs["at"], 1).tobytes()


@pytest.mark.parametrize("bad", [17, -18, 2**31 - 1, -(2**31)])
def test_a_selection_fails_on_one_bad_index(rng, bad):
    inputs = {"x": normal(rng, 70, 17), "at": rng.integers(-17, 17, (70, 45))}
    inputs["at"][69, 44] = bad
    plan = plan_of(build("y = GatherElements<axis=1>(x, at)", inputs), "f32", assume=BY_SELECTION)
    with pytest.raises(ToolError, match=f"index {bad} .*out of range for a dimension of extent 17"):
        run((plan, 1), inputs)


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_a_few_elements_are_scattered_in_one_pass(rng, precision):
    at = ints(1, 2, 3, 500, 0, 47, 863, 1, 0, 1, 2, 3).reshape(4, 3)
    inputs = {"x": normal(rng, 864, 3, 48), "at": at, "updates": normal(rng, 4)}
    result = run(build("y = ScatterND(x, at, updates)", inputs), inputs, precision)
    expected = inputs["x"].copy()
    for place, update in zip(at, inputs["updates"], strict=True):
        expected[tuple(place)] = update
    np.testing.assert_array_equal(result.outputs[0], expected)
    # Looking each element up would read a line of 512 bytes for each.
    assert result.report["dram_bytes"] < 4 * expected.nbytes


def test_only_some_lines_have_updates(rng):
    inputs = {"x": normal(rng, 50, 70), "at": rng.integers(-70, 70, (33, 9)), "updates": normal(rng, 33, 9)}
    check("y = ScatterElements<axis=1>(x, at, updates)", inputs, exact=True)
