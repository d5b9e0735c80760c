"""The profile, the watcher and indices from data, as a user meets them."""

import json
import re

import numpy as np
import onnx
import pytest
from harness import ToolError, build, devices, ints, normal, run, tool

LAYER = "[product] p = MatMul(x, w)  [bias] b = Add(p, c)  [turn] t = Transpose(b)  [weigh] y = Softmax(t)"


@pytest.fixture(name="rng")
def seeded():
    return np.random.default_rng(0)


@pytest.fixture(name="layer")
def saved_layer(rng, tmp_path):
    inputs = {"x": normal(rng, 96, 64)}
    onnx.save(build(LAYER, inputs, {"w": normal(rng, 64, 128), "c": normal(rng, 128)}), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", inputs["x"])
    return tmp_path


def compile_in(folder, *flags):
    tool("tt-compile", folder / "model.onnx", "--precision=bf16", "-o", folder / "model.ttb", *flags)


def execute_in(folder, *flags):
    """What it prints, its report, and the bits of its output."""
    files = [f"--input={folder / 'x.npy'}", f"--output={folder / 'y.npy'}", f"--report={folder / 'report.json'}"]
    printed = tool("tt-exec", folder / "model.ttb", *files, *flags)
    return printed, json.loads((folder / "report.json").read_text()), np.load(folder / "y.npy").tobytes()


def test_the_profile_accounts_for_the_launch(layer):
    compile_in(layer)
    _, plain, bits = execute_in(layer)
    printed, report, same = execute_in(layer, "--profile", f"--trace={layer / 'trace.json'}")
    assert same == bits
    by_region, by_operator = printed.split("\n\n")
    header, *regions, total = (line.split() for line in by_region.splitlines())
    sums = {name: int(cycles) for name, _, cycles, _ in (line.rsplit(None, 3) for line in by_operator.splitlines()[1:])}
    assert sum(sums.values()) == int(total[1])
    assert sums["Add + MatMul"] == sum(int(region[1]) for region in regions if "product," in region)
    assert sum(int(region[1]) for region in regions) == int(total[1])
    assert plain["cycles"] - 1000 < int(total[1]) < report["cycles"]
    product = max((region for region in regions if "product," in region), key=lambda region: int(region[1]))
    assert "bias" in product
    assert int(product[header.index("matrix")]) > 0

    events = json.loads((layer / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    assert len(slices) == 72 * 5 * len(regions)
    assert 0 < max(event["ts"] + event["dur"] for event in slices) <= int(total[1]) / 1000
    assert any(event["args"]["DRAM"] > 0 for event in events if event["ph"] == "C")


def test_the_limits_count_each_operand_once(layer):
    compile_in(layer)
    _, report, _ = execute_in(layer)
    tile_products, phases, workers = 3 * 2 * 4, 3, 72
    assert report["least_matrix_cycles"] == tile_products * phases * 16 // workers
    # The weights are in L1 before the call.
    assert 2 * (96 * 64 + 96 * 128) <= report["least_dram_bytes"] <= report["dram_bytes"]
    assert 0 < report["least_vector_cycles"] < report["cycles"]
    assert report["least_ethernet_bytes"] == 0


def test_a_profile_of_a_mesh_and_of_more_regions_than_a_batch(rng, tmp_path):
    inputs = {"x": normal(rng, 64, 64)}
    names = ["x", *(f"t{number}" for number in range(39)), "y"]
    body = " ".join(f"{after} = MatMul(w, {before})" for before, after in zip(names, names[1:], strict=False))
    onnx.save(build(body, inputs, {"w": np.eye(64, dtype=np.float32)}), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", inputs["x"])
    compile_in(tmp_path, "--target=n300")
    printed, report, _ = execute_in(tmp_path, "--profile")
    _, *regions, total = (line.split() for line in printed.split("\n\n")[0].splitlines())
    assert len(regions) > 40
    assert 0.9 * report["cycles"] < int(total[1]) < report["cycles"]


def test_the_watcher_keeps_the_bits_at_little_cost(layer):
    compile_in(layer)
    _, plain, bits = execute_in(layer)
    compile_in(layer, "--watch")
    assert plain["cycles"] < execute_in(layer)[1]["cycles"] < 1.1 * plain["cycles"]
    for device in [*devices("n150"), "sim:jitter=1", "sim:jitter=2"]:
        assert execute_in(layer, f"--device={device}")[2] == bits


def test_an_error_of_the_check_names_node_core_and_buffer(layer):
    program = tool("tt-compile", layer / "model.onnx", "--precision=bf16", "--emit=tensix", "--mlir-print-debuginfo")
    (layer / "right.mlir").write_text(program)
    assert "unproved" not in tool("tt-opt", layer / "right.mlir", "--tensix-check")
    (layer / "wrong.mlir").write_text(program.replace("tiles 6 named \"input 'x'\"", "tiles 5 named \"input 'x'\""))
    with pytest.raises(ToolError) as error:
        tool("tt-opt", layer / "wrong.mlir", "--tensix-check")
    assert re.search(r"on worker \d+ at \(\d+,\d+\), tensix.read reaches tile 5 of input 'x'", str(error.value))
    assert "called for node 'product'" in str(error.value)


@pytest.mark.parametrize(
    ("body", "index"),
    [
        ("[pick] y = Gather(table, at)", ints(-11)),
        ("[pick] rows = Gather(table, at)  [after] y = Relu(rows)", ints(10)),
        ("[pick] rows = Gather(table, at)  [turn] t = Transpose(rows)  [after] y = MatMul(row, t)", ints(3, 16)),
        ("[before] e = Exp(table)  [pick] rows = Gather(e, at)  [after] y = Softmax(rows)", ints(17, 3)),
        ("[pick] y = GatherElements(table, at)", ints(0, 12).reshape(1, 2)),
        ("[pick] y = GatherND(table, at)", ints(13, 0).reshape(1, 2)),
        ("[pick] y = ScatterElements(table, at, pair)", ints(0, 14).reshape(1, 2)),
        ("[pick] y = ScatterND(table, at, row)", ints(15).reshape(1, 1)),
    ],
)
def test_a_wrong_index_names_node_index_and_bound(rng, body, index):
    inputs = {"table": normal(rng, 10, 40), "at": index}
    wrong = index.flat[np.abs(index).argmax()]
    with pytest.raises(ToolError, match=f"index {wrong} is out of range for a dimension of extent 10, in node 'pick'"):
        run(build(body, inputs, {"pair": normal(rng, 1, 2), "row": normal(rng, 1, 40)}), inputs)
