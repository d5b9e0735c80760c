"""The drawn programs, and the suites that judge the scheduler with them."""

import re

import cliffs
import dice
import drawn
import measure
import predictions
import programs
import pytest
import work


def test_a_seed_fixes_the_programs():
    names = list(drawn.draw(1, 40))
    assert len(names) == 40
    assert list(drawn.draw(1, 10)) == names[:10] != list(drawn.draw(2, 10))


def test_programs_vary_in_precision_and_size():
    graphs = [program.build for program in drawn.draw(3, 2 * len(drawn.KINDS)).values()]
    kinds = {(graph.precision, *graph.options) for graph in graphs}
    assert kinds == {("bf16",), ("bfp8", "--fidelity=lofi"), ("f32",)}
    sizes = sorted(map(dice.rough_cycles, graphs))
    assert sizes[0] < 1_000 and sizes[len(sizes) // 2] < 50_000 and 70_000 < sizes[-1] < 200_000


@pytest.mark.parametrize("kind", dict.fromkeys(drawn.KINDS), ids=lambda kind: kind.__name__)
def test_each_kind_compiles(kind, tmp_path):
    chance = dice.Dice(0)
    graph = min((kind(chance)[1] for _ in range(20)), key=dice.rough_cycles)
    measure.save(programs.Program(graph), tmp_path).compile()
    assert (tmp_path / "model.ttb").stat().st_size > 0


def test_a_saved_program_runs_again_without_a_reference(tmp_path, monkeypatch):
    monkeypatch.delattr(programs, "open_session")
    measure.save_all({"matmul 32x64x32": programs.Program(programs.matmul(32, 64, 32))}, tmp_path)
    saved, cycles = measure.Saved(tmp_path / "matmul_32x64x32"), []
    for fidelity in "hifi2", "hifi4", "hifi2":
        saved.compile(f"--fidelity={fidelity}")
        saved.simulate()
        cycles.append(saved.report()["cycles"])
    assert cycles[0] == cycles[2] != cycles[1]


@pytest.mark.parametrize(
    "graph, expected",
    [
        (programs.matmul(33, 64, 96), work.Work(moved=4 + 6 + 6, products=12, others=0)),
        (programs.convolve_planes(1, 33, 8, 32), work.Work(moved=2 * 2 + 9 * 2 + 2, products=2 * 9 * 2, others=0)),
        (programs.attention(2, 1, 33, 32), work.Work(moved=2 + 4 + 4 + 2, products=4 + 4, others=4 + 4)),
        (programs.top_k(1, 320, 33), work.Work(moved=10 + 2, products=0, others=20)),
    ],
)
def test_work_is_counted_in_padded_tiles(graph, expected):
    assert work.count(graph) == expected


@pytest.mark.parametrize(
    "after, explained, is_cliff",
    [(125, 1, False), (126, 1, True), (250, 2, False), (251, 2, True), (100, 2, False), (80, 2, False), (79, 1, True)],
)
def test_what_a_cliff_is(after, explained, is_cliff):
    assert cliffs.Step(100, after, explained).is_cliff == is_cliff


def test_pairs_differ_and_often_begin_at_round_extents():
    pairs = cliffs.draw(0, 60)
    assert all(repr(pair.smaller) != repr(pair.larger) for pair in pairs)
    extents = [int(re.search(r"\((\d+)\+1\)", pair.name)[1]) for pair in pairs]
    assert 25 <= sum(extent % 16 == 0 or extent.bit_count() == 1 for extent in extents) <= 50


def test_a_pair_is_measured():
    steps = cliffs.take([cliffs.Pair("grown", programs.softmax(32, 32), programs.softmax(32, 33))])
    assert steps["grown"].explained == 2 and steps["grown"].after > steps["grown"].before
    assert cliffs.describe(steps | {"steep": cliffs.Step(100, 900, 1)}).endswith("Cliffs: 1 of 2 pairs.\n")


def test_errors_are_summed_up_for_programs_and_regions():
    profile = """y: f32[2] = [1, 2]
        region cycles predicted % kernel nodes
        0 800 - 40 start
        1 1000 1100 50 map0 Add:s, Relu:y
        2 0 50 0 map1 Neg:n
        3 200 - 10 map2
        total 2000

        operator regions cycles %
        Add 1 1000 50""".replace("        ", "")
    result = predictions.Predictions(predictions.Prediction(1900, 2000), predictions.read_profile(profile))
    rows = [line.replace("|", " ").split() for line in predictions.describe({"sum": result}).splitlines()]
    assert rows[2:4] == [["programs", "1", "5.0%", "5.0%", "-5.0%"], ["regions", "2", "55.0%", "91.0%", "-45.0%"]]
    assert rows[-1] == ["sum", "1,900", "2,000", "-5.0%"]
