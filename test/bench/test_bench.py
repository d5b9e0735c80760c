"""The benchmark's own logic. Nothing here depends on how long anything takes."""

import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "bench"), str(ROOT / "examples")]

import main  # noqa: E402
import measure  # noqa: E402
import programs  # noqa: E402
import suites  # noqa: E402


def test_a_sum_is_limited_by_its_three_tensors():
    result = measure.measure(programs.Program(programs.Graph("y = Add(a, b)", [(256, 256)] * 2)))
    assert (result.limited_by, result.limit) == ("DRAM", round(3 * 256 * 256 * 2 / 288))
    assert result.cycles > result.limit


def test_a_compiler_error_is_passed_on():
    with pytest.raises(measure.Failure, match="nonsense"):
        measure.measure(programs.Program(programs.Graph("y = Neg(a)", [(4,)], options=["--target=nonsense"])))


@pytest.mark.parametrize("got", [[1.0, 2.2], [1.0, np.nan], [1.0]])
def test_a_wrong_result_fails(got):
    with pytest.raises(measure.Failure):
        measure.check(np.array(got), np.array([1.0, 2.0]))


def test_a_table_replaces_only_its_own_place():
    table = main.markdown([{"Program": "a", "Cycles": 1234, "Goal": None}])
    assert table == "| Program | Cycles |\n| ---     |    --: |\n| a       |  1,234 |\n"
    document = "<!-- speed -->\n{}<!-- end -->\n<!-- gemm -->\nkept\n<!-- end -->\n"
    for old in "", "old\n":
        assert main.replace_table(document.format(old), "speed", table) == document.format(table)


def test_the_document_has_a_place_for_each_suite():
    for suite in [*suites.SUITES, "gemm"]:
        assert f"<!-- {suite} -->\n" in main.DOCUMENT.read_text()
