"""ONNX's own tests of each operator that docs/operators.md lists, and a check that it lists the right ones."""

import functools
import re
from pathlib import Path

import folding
import harness
import numpy as np
import onnx
import onnx.compose
import pytest
from onnx.backend.test.case.node import collect_testcases

MANUAL = (Path(__file__).parents[2] / "docs" / "operators.md").read_text()
ROWS = MANUAL.split("## ONNX operators")[1].split("\n#")[0].strip().splitlines()[4:]
DOCUMENTED = sorted(name for row in ROWS if "ONNX Runtime" not in row for name in re.findall(r"\w+", row.split("|")[2]))
TYPES = {onnx.helper.np_dtype_to_tensor_dtype(np.dtype(kind)) for kind in folding.DECLARED.values()}

# The published cases feed everything at run time, but shapes and axes must be constants.
CONSTANT_INPUTS = (
    dict.fromkeys(
        "BlackmanWindow ConstantOfShape HammingWindow HannWindow MelWeightMatrix NonZero Range".split(), slice(None)
    )
    | dict.fromkeys(["Loop"], slice(2))
    | dict.fromkeys(["MaxUnpool"], slice(2, None))
    | dict.fromkeys(["OneHot"], slice(1, 2))
    | dict.fromkeys(["Pad", "STFT"], slice(1, None, 2))
    | dict.fromkeys(
        "AffineGrid CenterCropPad Col2Im Compress CumProd CumSum DFT Dropout Expand Reshape Resize Slice Split Squeeze "
        "Tile TopK Trilu Unpack Unsqueeze Upsample".split()
        + [name for name in DOCUMENTED if name.startswith("Reduce")],
        slice(1, None),
    )
)


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


@functools.cache
def cases_by_operator():
    with np.errstate(all="ignore"):
        cases = sorted(collect_testcases(None), key=lambda case: case.name)
    found = {}
    for case in cases:
        if "expanded" in case.name or "training" in case.name:
            continue
        graph = case.model.graph
        if len(graph.node) == 1 and all(v.type.tensor_type.elem_type in TYPES for v in [*graph.input, *graph.output]):
            found.setdefault(graph.node[0].op_type, []).append(case)
    return found


def load(case):
    """The model, with names that no other case has, its inputs and the right outputs."""
    model = onnx.compose.add_prefix(case.model, f"{case.name}.")
    graph, node = model.graph, model.graph.node[0]
    given, expected = case.data_sets[0]
    inputs = dict(zip([value.name for value in graph.input], map(as_array, given), strict=True))
    for name in filter(None, node.input[CONSTANT_INPUTS.get(node.op_type, slice(0))]):
        graph.initializer.append(onnx.numpy_helper.from_array(inputs.pop(name), name))
    return model, inputs, list(map(as_array, expected))


def is_for_sequences(operator):
    return "Sequence" in operator and operator != "ReverseSequence"


def compare(model, outputs, expected):
    for declared, got, right in zip(model.graph.output, outputs, expected, strict=True):
        assert (got.shape, got.dtype) == (right.shape, right.dtype), declared.name
        if right.dtype.kind == "f":
            relative, of_largest = (2e-3, 2e-3) if right.dtype == np.float16 else (1e-3, 1e-5)
            largest = np.abs(right[np.isfinite(right)]).max(initial=0)
            np.testing.assert_allclose(got, right, relative, of_largest * largest, err_msg=declared.name)
        else:
            np.testing.assert_array_equal(got, right, err_msg=declared.name)


# ONNX publishes no case for these on tensors of a type that we have; the other files have them.
PUBLISHED = [name for name in DOCUMENTED if name not in ("Einsum", "GlobalLpPool") and not is_for_sequences(name)]
# No generator is prescribed, so test_random.py has their distributions instead.
PUBLISHED = [name for name in PUBLISHED if not name.startswith(("Bernoulli", "Multinomial", "Random"))]


# Starting the tools costs more than the work, so cases of one opset share a model.
GROUPS = 6


def joined(cases):
    by_opset = {}
    for model, inputs, expected in cases:
        joint, all_inputs, all_expected = by_opset.setdefault(model.opset_import[0].version, (model, inputs, expected))
        if joint is not model:
            joint.graph.MergeFrom(model.graph)
            all_inputs |= inputs
            all_expected += expected
    return by_opset.values()


def operators_in(group):
    by_opset = sorted(PUBLISHED, key=lambda name: onnx.defs.get_schema(name).since_version)
    return np.array_split(by_opset, GROUPS)[group]


@pytest.mark.parametrize("group", range(GROUPS))
def test_all_cases_folded(group):
    # The folder gives padded tensors, and takes no branch. Loops are unrolled for it only in a small model.
    operators = [name for name in operators_in(group) if name not in ("If", "NonMaxSuppression", "Unique")]
    loops = [name for name in operators if name in ("GRU", "LSTM", "LinearAttention", "Loop", "RNN", "Scan")]
    for together in [[name for name in operators if name not in loops], *([name] for name in loops)]:
        for model, inputs, expected in joined(load(case) for name in together for case in cases_by_operator()[name]):
            compare(model, folding.evaluate(model, inputs), expected)


def smallest_case(operator):
    return min(map(load, cases_by_operator()[operator]), key=lambda case: case[2][0].size or np.inf)


@pytest.mark.parametrize("group", range(GROUPS))
def test_smallest_cases_on_device(group):
    for model, inputs, expected in joined(map(smallest_case, operators_in(group))):
        compare(model, harness.run(model, inputs).outputs, expected)


def test_the_manual_lists_what_the_importer_knows(tmp_path):
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    graph = onnx.helper.make_graph([onnx.helper.make_node(name, [], [name]) for name in names], "all", [], [])
    onnx.save(onnx.helper.make_model(graph), tmp_path / "all.onnx")
    with pytest.raises(harness.ToolError) as refusal:
        harness.tool("tt-compile", tmp_path / "all.onnx", "--emit=tt")
    assert DOCUMENTED == sorted(names - set(re.findall(r"operator (\w+) is not supported", str(refusal.value))))
