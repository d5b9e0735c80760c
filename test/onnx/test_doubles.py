"""f64 that is only moved, compared and cast, bit for bit against NumPy."""

import harness
import numpy as np
import pytest
from checking import build

rng = np.random.default_rng(0)
EDGES = [0, 1, 1 + 2**-24, 1 + 3 * 2**-24, 1 + 2**-24 + 2**-52, 1 + 2**-11 + 2**-40, 65519.99, 1e300, 5e-324, np.inf]
EDGES += [2**-126 - 2**-151, 3.4028235677973366e38, 3.4028235677973362e38]
DOUBLES = np.concatenate(
    [EDGES, np.negative(EDGES), [np.nan], rng.standard_normal(40) * 10.0 ** rng.integers(-9, 9, 40)]
)


def check(body, inputs, expected, weights=None, precision="f32"):
    outputs = harness.run(build(body, inputs, weights, outputs=" ".join(expected)), inputs, precision).outputs
    for (name, right), got in zip(expected.items(), outputs, strict=True):
        np.testing.assert_array_equal(got, right, err_msg=name, strict=True)
        assert right.dtype != np.float64 or (np.signbit(got) == np.signbit(right))[right == right].all(), name


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_moves_and_comparisons(precision):
    x, y = DOUBLES[:, None], DOUBLES[::3].copy()
    body = """less = Less(x, y) equal = Equal(x, y) above = GreaterOrEqual(x, limit) chosen = Where(less, x, y)
        turned = Transpose(chosen) negated = Neg(x) size = Abs(y) nan = IsNaN(x) most = ReduceMax<keepdims=0>(y)"""
    expected = {"less": x < y, "equal": x == y, "above": x >= 1 + 2**-24, "turned": np.where(x < y, x, y).T}
    expected |= {"negated": -x, "size": np.abs(y), "nan": np.isnan(x), "most": y.max()}
    check(body, {"x": x, "y": y}, expected, {"limit": np.float64(1 + 2**-24)}, precision)


def test_casts():
    whole = np.append(rng.integers(-(2**63), 2**63, 30) >> rng.integers(0, 63, 30), [0, -(2**63), 2**53 + 1, 2**53 + 3])
    modest = DOUBLES[np.abs(DOUBLES) < 2**31]
    with np.errstate(over="ignore"):
        single, half = DOUBLES.astype(np.float32), DOUBLES.astype(np.float16)
    body = """single = Cast<to=1>(x) half = Cast<to=10>(x) flag = Cast<to=9>(x) word = Cast<to=6>(modest)
        widened = Cast<to=11>(floats) rounded = Cast<to=11>(whole) back = Cast<to=7>(rounded)"""
    expected = {"single": single, "half": half, "flag": DOUBLES != 0, "word": modest.astype(np.int32)}
    expected |= {"widened": single.astype(np.float64), "rounded": whole.astype(np.float64)}
    expected |= {"back": whole.astype(np.float64).astype(np.int64)}
    check(body, {"x": DOUBLES, "modest": modest, "floats": single, "whole": whole}, expected)


def test_arithmetic_is_refused():
    with pytest.raises(harness.ToolError, match="no arithmetic on 64-bit floats"):
        check("y = Add(x, x)", {"x": DOUBLES}, {"y": DOUBLES})
