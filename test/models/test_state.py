"""Entry points that share weights, outputs that feed inputs, and updates in place."""

import json

import numpy as np
import onnx
import pytest
from harness import TOLERANCES, ToolError, build, compare, devices, ints, normal, reference, tool
from ranges import declare

DEVICES = devices("n150")


def compile_models(folder, models, *options):
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    tool("tt-compile", *(folder / f"{name}.onnx" for name in models), "-o", folder / "all.ttb", *options)
    return tool("tt-objdump", "--signature", folder / "all.ttb")


def execute(folder, inputs, names, *options, devices=DEVICES):
    """The named outputs of every call, and the report."""
    for name, value in inputs.items():
        np.save(folder / f"{name}.npy", value)
    arguments = [f"--input={name}={folder / name}.npy" for name in inputs]
    arguments += [f"--collect={name}={folder / name}.out.npy" for name in names]
    runs = []
    for device in reversed(devices):
        tool("tt-exec", folder / "all.ttb", f"--device={device}", f"--report={folder / 'report'}", *arguments, *options)
        runs.append([np.load(folder / f"{name}.out.npy") for name in names])
        assert [y.tobytes() for y in runs[-1]] == [y.tobytes() for y in runs[0]], "the devices disagree"
    return runs[-1], json.loads((folder / "report").read_text())


def iterate(models, inputs, names):
    """The same from ONNX Runtime, where next_x feeds x."""
    inputs, steps = dict(inputs), []
    for model in models:
        values = reference(model, {each.name: inputs[each.name] for each in model.graph.input})
        steps.append(dict(zip((output.name for output in model.graph.output), values, strict=True)))
        inputs |= {name.removeprefix("next_"): value for name, value in steps[-1].items()}
    return [np.stack([step[name] for step in steps]) for name in names]


def check_calls(folder, model, inputs, count, precision="f32", *options, devices=DEVICES):
    signature = compile_models(folder, {"model": model}, "--feed=next_*=*", f"--precision={precision}", *options)
    names = [output.name for output in model.graph.output]
    outputs, report = execute(folder, inputs, names, f"--calls={count}", devices=devices)
    for got, expected in zip(outputs, iterate([model] * count, inputs, names), strict=True):
        compare(got, expected, TOLERANCES[precision])
    assert report["launches"] == len(report["cycles_of_calls"]) == count
    return signature, report


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_state_keeps_its_layout_however_it_is_made_and_read(tmp_path, precision):
    rng = np.random.default_rng(1)
    inputs = {"a": normal(rng, 19, 19), "b": normal(rng, 19, 1), "c": normal(rng, 3, 5, 7), "n": ints(2**32 - 2)}
    body = """next_a = Transpose(a) product = MatMul(a, b) next_b = ReduceMax(product, last)
              total = ReduceSum(c, last) next_c = Add(c, total) next_n = Add(n, one)"""
    model = build(body, inputs, {"last": ints(-1), "one": ints(1)}, ["next_a", "next_b", "next_c", "next_n"])
    signature, _ = check_calls(tmp_path, model, inputs, 3, precision)
    assert "feeds a" in signature and "updates" not in signature


def cache_model(shape, axis, start, dtype=np.float32):
    rng = np.random.default_rng(axis)
    line = [1 if i == axis else extent for i, extent in enumerate(shape)]
    inputs = {"cache": normal(rng, *shape, scale=9).astype(dtype), "row": normal(rng, *line, scale=9).astype(dtype)}
    inputs["position"] = ints(start)
    body = f"""next_row = Neg(row) at = Expand(position, line) next_position = Add(position, one)
               next_cache = ScatterElements<axis = {axis}>(cache, at, next_row) y = Abs(next_cache)"""
    weights = {"line": ints(*line), "one": ints(1)}
    return build(body, inputs, weights, ["next_cache", "y", "next_row", "next_position"]), inputs


@pytest.mark.parametrize(
    ("shape", "axis", "start", "dtype", "precision"),
    [
        ((1, 3, 40, 50), 2, 31, np.float32, "bf16"),
        ((2, 70, 19), 1, -2, np.float32, "f32"),
        ((5, 33, 35), 0, 2, np.int32, "f32"),
        ((35, 50), 1, 31, np.float32, "bf16"),
        ((40, 1), 0, 15, np.float32, "f32"),
    ],
)
def test_one_slice_is_written_in_place(tmp_path, shape, axis, start, dtype, precision):
    signature, _ = check_calls(tmp_path, *cache_model(shape, axis, start, dtype), 3, precision)
    assert "updates cache" in signature


def scatter_model(shape, axis, indices, blocks=None):
    """Replaces the slices that `indices` name; or, if the axis is cut into so many `blocks`, those."""
    rng, indices = np.random.default_rng(axis), np.array(indices)
    seen = [*shape[:axis], blocks, shape[axis] // blocks, *shape[axis + 1 :]] if blocks else list(shape)
    new = [indices.shape[axis] if i == axis else extent for i, extent in enumerate(seen)]
    inputs = {"cache": normal(rng, *shape), "new": normal(rng, *new), "at": indices}
    body = f"""next_new = Neg(new) next_at = Add(at, one) all = Expand(at, newShape) cut = Reshape(cache, seen)
               changed = ScatterElements<axis = {axis}>(cut, all, next_new) next_cache = Reshape(changed, whole)
               y = Abs(next_cache)"""
    weights = {"newShape": ints(*new), "seen": ints(*seen), "whole": ints(*shape), "one": ints(1)}
    return build(body, inputs, weights, ["next_cache", "y", "next_new", "next_at"]), inputs


EACH_ROW = [[[[31]]], [[[-3]]], [[[0]]], [[[69]]]]
SCATTERS = {
    "rows, some named twice": ((2, 400, 40), 1, [[[7], [31], [-393], [32], [31]]], None, "bf16", None),
    "a position for each row": ((4, 2, 72, 33), 2, EACH_ROW, None, "f32", None),
    "several for each row": ((2, 200, 3), 1, [[[5], [6]], [[63], [64]]], None, "f32", None),
    "tiles": ((9, 33, 5), 0, [[[4]], [[1]]], None, "bf16", None),
    "blocks of tiles": ((3, 256, 40), 1, [[[[2]]]], 4, "bf16", None),
    "blocks of rows": ((300, 40), 0, [[[10]]], 100, "f32", None),
    "split heads": ((3, 256, 40), 1, [[[[2]]]], 4, "f32", "1,_,_"),
    "split rows": ((4, 2, 72, 33), 2, EACH_ROW, None, "bf16", "1,_,_,_"),
}


@pytest.mark.parametrize("case", SCATTERS)
def test_several_slices_are_written_in_place(tmp_path, case):
    *model, precision, pin = SCATTERS[case]
    options = ["--target=n300", f"--shard=cache={pin}"] if pin else []
    targets = devices("n300") if pin else DEVICES
    assert "updates cache" in check_calls(tmp_path, *scatter_model(*model), 2, precision, *options, devices=targets)[0]


@pytest.mark.parametrize("length", [1, 3])
def test_a_tensor_scatter_with_a_position_for_each_row_is_done_in_place(tmp_path, length):
    rng = np.random.default_rng(length)
    inputs = {"cache": normal(rng, 2, 2, 200, 8), "new": normal(rng, 2, 2, length, 8), "at": ints(30, 200 - length)}
    model = build("next_cache = TensorScatter(cache, new, at)", inputs, outputs=["next_cache"], opset=24)
    assert "updates cache" in check_calls(tmp_path, model, inputs, 2)[0]


def test_a_cache_grows_by_several_positions_in_place(tmp_path):
    model = declare(
        "float[3, 8] new, float[past, 8] cache", "next_cache = Concat<axis=0>(cache, new)", {}, ["next_cache"]
    )
    signature = compile_models(tmp_path, {"model": model}, "--feed=next_*=*", "--dim=past=0..300", "--schedules=2")
    assert "updates cache" in signature and "feeds cache" not in signature
    new = normal(np.random.default_rng(0), 3, 8)
    execute(tmp_path, {"new": new}, [], "--zero-state", "--calls=12", f"--output={tmp_path / 'last.npy'}")
    np.testing.assert_array_equal(np.load(tmp_path / "last.npy"), np.tile(new, (12, 1)))


def test_an_update_does_not_pass_over_the_cache(tmp_path):
    inputs = {"cache": np.zeros((4, 1024, 64), np.float32), "row": np.ones((4, 1, 64), np.float32), "at": ints(700)}
    body = "all = Expand(at, line) next_cache = ScatterElements<axis = 1>(cache, all, row)"
    _, report = check_calls(tmp_path, build(body, inputs, {"line": ints(4, 1, 64)}, ["next_cache"]), inputs, 2)
    assert report["dram_bytes"] / 2 < inputs["cache"].nbytes / 16


@pytest.mark.parametrize(("source", "shared"), [("Identity(next_row)", True), ("ReduceMax(next_keys, axis)", False)])
def test_updates_that_are_ready_together_share_their_barriers(tmp_path, source, shared):
    rng = np.random.default_rng(2)
    inputs = {name: normal(rng, 3, length, 40) for name, length in [("keys", 50), ("values", 50), ("row", 1)]}
    inputs["at"] = ints(33)
    body = f"""all = Expand(at, line) next_row = Sin(row) next_keys = ScatterElements<axis = 1>(keys, all, next_row)
               total = ReduceSum(next_keys, axis) other = {source}
               next_values = ScatterElements<axis = 1>(values, all, other) y = Mul(next_values, total)"""
    model = build(
        body, inputs, {"line": ints(3, 1, 40), "axis": ints(1)}, ["next_keys", "next_values", "next_row", "y"]
    )
    check_calls(tmp_path, model, inputs, 2)
    plan = tool("tt-compile", tmp_path / "model.onnx", "--feed=next_*=*", "--emit=planned")
    assert ("sched.wait for grid" not in plan.split(" sched.update ")[1]) == shared


def test_a_cache_that_is_also_read_before_its_update_is_not_written_in_place(tmp_path):
    model, inputs = cache_model((40, 8), 0, 3)
    next(node for node in model.graph.node if node.op_type == "Abs").input[0] = "cache"
    assert "updates" not in check_calls(tmp_path, model, inputs, 2)[0]


@pytest.mark.parametrize(("start", "message"), [(38, "call 3: index 40 is out of range"), (2**32, "call 1: index")])
def test_a_position_past_the_cache_fails_its_call(tmp_path, start, message):
    model, inputs = cache_model((40, 8), 0, start)
    compile_models(tmp_path, {"model": model}, "--feed=next_*=*")
    with pytest.raises(ToolError, match=message + ".* extent 40"):
        execute(tmp_path, inputs, ["y"], "--calls=4")
    assert not (tmp_path / "y.out.npy").exists()


def test_watched_entry_points_keep_their_state_and_weights(tmp_path):
    model, inputs = cache_model((40, 8), 0, 3)
    compile_models(tmp_path, {"first": model, "second": model}, "--feed=next_*=*", "--watch")
    [got], report = execute(tmp_path, inputs, ["y"], "--call=first", "--call=second:2")
    np.testing.assert_array_equal(got, iterate([model] * 3, inputs, ["y"])[0])
    assert report["launches"] == 3


@pytest.mark.parametrize(("pin", "means"), [("0,_,_", "updates"), ("_,_,1", "updates"), ("_,1,_", "feeds")])
def test_state_stays_on_a_mesh(tmp_path, pin, means):
    model, inputs = cache_model((2, 64, 40), 1, 31)
    options = ["--target=n300", f"--shard=cache={pin}"]
    assert f"{means} cache" in check_calls(tmp_path, model, inputs, 3, "f32", *options, devices=DEVICES[:1])[0]


def test_a_chosen_token_feeds_the_embedding_of_another_entry_point(tmp_path):
    rng = np.random.default_rng(2)
    weights = {"table": normal(rng, 300, 256), "head": normal(rng, 256, 300), "rows": ints(1)}
    body = "x = Gather(table, {}) mean = ReduceMean<keepdims = 0>(x, rows)"
    body += " y = MatMul(mean, head) next_token = ArgMax<axis = 1>(y)"
    prompt, outputs = {"prompt": ints(5, 7, 11)[None]}, ["y", "next_token"]
    prefill = build(body.format("prompt"), prompt, weights, outputs)
    decode = build(body.format("token"), {"token": ints(0)[None]}, weights, outputs)
    compile_models(tmp_path, {"decode": decode})
    alone = (tmp_path / "all.ttb").stat().st_size
    compile_models(tmp_path, {"prefill": prefill, "decode": decode}, "--feed=next_token=token")
    assert (tmp_path / "all.ttb").stat().st_size < 1.1 * alone

    got, _ = execute(tmp_path, prompt, outputs, "--call=prefill", "--call=decode:3")
    for values, expected in zip(got, iterate([prefill] + [decode] * 3, prompt, outputs), strict=True):
        compare(values, expected, TOLERANCES["f32"])
    with pytest.raises(ToolError, match="2 entry points.*--call="):
        execute(tmp_path, prompt, outputs)
    with pytest.raises(ToolError, match="input 'token'.* is missing.*--zero-state"):
        execute(tmp_path, {}, outputs, "--call=decode")


@pytest.mark.parametrize("target", ["n150", "n300"])
def test_one_file_gives_an_entry_point_for_each_length(tmp_path, target):
    rng = np.random.default_rng(3)
    weights = {"w": normal(rng, 40, 128), "at": ints(0)}
    body = "p = MatMul(x, w) size = Shape(x) n = Gather(size, at) f = Cast<to = 1>(n) "
    body += "g = Sin(w) h = Mul(g, f) q = MatMul(x, h) y = Add(p, q)"
    model = build(body, {"x": normal(rng, 1, 40)}, weights)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    model.graph.output[0].type.tensor_type.ClearField("shape")
    model.graph.ClearField("value_info")
    pins = ["--shard=w=_,1"] if target == "n300" else []
    compile_models(tmp_path, {"m": model}, "--entry=short,rows=3", "--entry=long,rows=50", f"--target={target}", *pins)
    for entry, rows in (("short", 3), ("long", 50)):
        inputs = {"x": normal(rng, rows, 40)}
        [got], _ = execute(tmp_path, inputs, ["y"], f"--call={entry}", devices=DEVICES[:1])
        compare(got[0], reference(model, inputs)[0], TOLERANCES["f32"])


def test_weights_once_leaves_one_copy_for_all_lengths(tmp_path):
    rng = np.random.default_rng(4)
    weights = {"table": normal(rng, 300, 2048), "w": normal(rng, 2048, 256)}
    model = declare("int64[rows] tokens", "x = Gather(table, tokens) y = MatMul(x, w)", weights)
    compile_models(
        tmp_path, {"m": model}, "--entry=one,rows=1", "--entry=all,rows=300", "--precision=bf16", "--weights-once"
    )
    assert (tmp_path / "all.ttb").stat().st_size < 1.2 * sum(2 * each.size for each in weights.values())
    inputs = {"tokens": ints(7)}
    compare(execute(tmp_path, inputs, ["y"], "--call=one")[0][0][0], reference(model, inputs)[0], TOLERANCES["bf16"])


def test_each_function_is_an_entry_point(tmp_path):
    (tmp_path / "two.mlir").write_text("""
      func.func @double(%x: tensor<3xi32> {tt.name = "x"}) -> (tensor<3xi32> {tt.name = "y", tt.feeds = "x"}) {
        %y = arith.addi %x, %x : tensor<3xi32>
        return %y : tensor<3xi32>
      }
      func.func @step(%x: tensor<3xi32> {tt.name = "x"}) -> (tensor<3xi32> {tt.name = "y", tt.feeds = "x"}) {
        %steps = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
        %y = arith.addi %x, %steps : tensor<3xi32>
        return %y : tensor<3xi32>
      }""")
    tool("tt-compile", tmp_path / "two.mlir", "-o", tmp_path / "all.ttb")
    [got], _ = execute(tmp_path, {}, ["y"], "--zero-state", "--call=step", "--call=double:2", "--call=step")
    assert got.tolist() == [[1, 2, 3], [2, 4, 6], [4, 8, 12], [5, 10, 15]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--feed=y"], "write OUTPUT=INPUT"),
        (["--feed=z=x"], "there is no output 'z'"),
        (["--feed=y=z"], "there is no such input"),
        (["--feed=flat=x"], "it is 'tensor<1x6xf32>', and the input 'tensor<2x3xf32>'"),
        (["--feed=y=x", "--feed=again=x"], "two outputs feed input 'x'"),
        (["--entry=a", "--entry=a"], "two entry points are named 'a'"),
    ],
)
def test_wrong_feeds_and_entry_points_are_refused(tmp_path, options, message):
    inputs = {"x": np.zeros((2, 3), np.float32)}
    model = build("y = Neg(x) again = Abs(x) flat = Flatten<axis = 0>(x)", inputs, outputs=["y", "again", "flat"])
    with pytest.raises(ToolError, match=message):
        compile_models(tmp_path, {"model": model}, *options)
    assert not (tmp_path / "all.ttb").exists()


def clock_model(with_angles):
    """A position in a float, which bf16 could not advance."""
    inputs = {"time": np.array([1000, 2000.5], np.float32)}
    body = "next_time = Add(time, one) " + ("y = Sin(time)" if with_angles else "y = Neg(time)")
    return build(body, inputs, {"one": np.float32(1)}, ["next_time", "y"]), inputs


def test_state_that_decides_stays_exact(tmp_path):
    check_calls(tmp_path, *clock_model(with_angles=True), 4, "bf16")


def test_entry_points_agree_on_what_state_stays_exact(tmp_path):
    (skip, inputs), (read, _) = clock_model(with_angles=False), clock_model(with_angles=True)
    compile_models(tmp_path, {"skip": skip, "read": read}, "--feed=next_*=*", "--precision=bf16")
    [times], _ = execute(tmp_path, inputs, ["next_time"], "--call=skip", "--call=read", "--call=skip")
    compare(times, iterate([skip, read, skip], inputs, ["next_time"])[0], 0)
