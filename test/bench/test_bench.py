"""The benchmark's own logic. Nothing here depends on how long anything takes."""

import re

import baseline
import main
import measure
import numpy as np
import programs
import pytest
import suites
import ttnn_peer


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
        measure.check(np.array(got), np.array([1.0, 2.0]), largest_error=0.03)


def test_a_table_replaces_only_its_own_place():
    table = main.markdown([{"Program": "a", "Cycles": 1234, "Goal": None}])
    assert table == "| Program | Cycles |\n| ---     |    --: |\n| a       |  1,234 |\n"
    document = "<!-- speed -->\n{}<!-- end -->\n<!-- gemm -->\nkept\n<!-- end -->\n"
    for old in "", "old\n":
        assert main.replace_table(document.format(old), "speed", table) == document.format(table)


def test_the_document_has_a_place_for_each_suite():
    for suite in [*suites.SUITES, "predictions", "cliffs", "gemm"]:
        assert f"<!-- {suite} -->\n" in main.DOCUMENT.read_text()


def test_a_name_means_one_program():
    seen = {}
    for suite in suites.SUITES.values():
        for name, program in suite.items():
            assert repr(seen.setdefault(name, program.build)) == repr(program.build), name


def test_the_peer_has_each_program_of_speed():
    workloads = (ttnn_peer.SOURCES / "workloads.py").read_text()
    assert re.findall(r'(?m)^    "(.+)": ', workloads) == list(suites.SPEED)


def test_every_failure_is_named():
    def fail_if_odd(number):
        if number % 2:
            raise measure.Failure("odd")
        return -number

    assert measure.on_all_cores(fail_if_odd, {"a": 2, "b": 4}) == {"a": -2, "b": -4}
    with pytest.raises(measure.Failure, match="^a: odd\nc: odd$"):
        measure.on_all_cores(fail_if_odd, {"a": 1, "b": 2, "c": 3})


def test_changes_are_listed_worst_first():
    changes = baseline.describe_changes({"a": 100, "b": 100, "c": 7, "d": 5}, {"a": 50, "b": 200, "c": 7, "e": 1000})
    assert [line.split() for line in changes.splitlines()] == [
        ["+100.00%", "b:", "100", "to", "200"],
        ["-50.00%", "a:", "100", "to", "50"],
        ["+0.00%", "by", "geometric", "mean"],
        ["new", "e:", "1,000"],
        ["gone", "d"],
    ]


def test_no_modelled_figure_has_moved_without_the_baseline():
    changes = baseline.describe_changes(baseline.read(), baseline.take())
    assert not changes, f"{changes}If that is meant, run: ./dev bench baseline --update-baseline"
