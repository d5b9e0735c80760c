"""Counts a graph's work in tiles from its shapes alone, so that the count owes nothing to the compiler."""

import math
from dataclasses import dataclass

import onnx
from programs import Graph, Shape

TILE = 32
VIEWS = {"Reshape", "Transpose", "Split", "Identity"}


@dataclass
class Work:
    moved: int
    """The tiles of the inputs, weights and outputs."""
    products: int
    """Products of two tiles."""
    others: int
    """For each other node but the views, the tiles of its largest tensor."""

    @property
    def total(self) -> int:
        return self.moved + self.products + self.others


def tiles(shape: Shape) -> int:
    return math.prod(shape[:-2]) * math.prod(math.ceil(extent / TILE) for extent in shape[-2:])


def infer_shapes(graph: Graph) -> dict[str, Shape]:
    """Weights are declared as inputs, which spares drawing them."""
    model = graph.parse()
    for name, value in (graph.inputs | dict(graph.constants)).items():
        if isinstance(value, tuple):
            element = onnx.TensorProto.FLOAT if name in graph.constants else graph.input_type(name)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, value))
        else:
            model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    inferred = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    values = [*inferred.input, *inferred.value_info, *inferred.output]
    shapes = {value.name: tuple(axis.dim_value for axis in value.type.tensor_type.shape.dim) for value in values}
    return shapes | {constant.name: tuple(constant.dims) for constant in inferred.initializer}


def count(graph: Graph) -> Work:
    shapes, nodes = infer_shapes(graph), graph.parse().graph.node
    filters = {node.input[1] for node in nodes if node.op_type == "Conv"}
    has_images = any(node.op_type in ("Conv", "InstanceNormalization") for node in nodes)
    for name, shape in shapes.items():
        if name in filters:
            # No node reads a filter in the order in which the model has it: each tap is a matrix of its own.
            shapes[name] = (*shape[2:], *shape[:2])
        elif has_images and len(shape) == 4:
            # Nor does a plane of an image fill tiles by itself: it is one row.
            shapes[name] = (*shape[:2], shape[2] * shape[3])
    weights = [name for name, value in graph.constants.items() if isinstance(value, tuple)]
    moved = [shapes[name] for name in [*graph.inputs, *weights, *graph.outputs.split()]]
    work = Work(sum(map(tiles, moved)), 0, 0)
    for node in nodes:
        operands, result = [shapes[name] for name in node.input], shapes[node.output[0]]
        if node.op_type == "MatMul":
            work.products += tiles(result) * tiles(operands[0][-1:])
        elif node.op_type == "Conv":
            work.products += tiles((math.prod(result) // result[1],)) * tiles(operands[1])
        elif node.op_type == "TopK":
            work.others += tiles(operands[0]) * tiles(result[-1:])
        elif node.op_type not in VIEWS:
            work.others += max(map(tiles, [*operands, result]))
    return work
