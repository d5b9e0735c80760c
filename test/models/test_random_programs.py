"""Seeded graphs of views, broadcasts, reductions, contractions and decisions on awkward shapes.

TILEWRIGHT_SEEDS=FIRST:END picks the seeds, for a longer run.
"""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from harness import TOLERANCES, build, compare, ints, normal, plan_of, reference, run

EXTENTS = [1, 1, 2, 3, 5, 15, 16, 17, 19, 31, 32, 32, 33, 49, 64, 65, 96, 100]


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple
    # Whether no rounding has touched it, so that comparisons of its elements are the same in every precision.
    exact: bool
    # Whether no product has, so that a decision on it sees all the bits of an f32 in every precision.
    clean: bool = True


@dataclass(frozen=True)
class Decision:
    """An output that is the reference's, but where `subject` is too near to one of the values at which it jumps."""

    subject: Tensor
    # Gives how far each element of the subject is from the nearest of those.
    margin: Callable


class Program:
    most_elements = 40_000

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.lines, self.inputs, self.weights, self.noisy = [], {}, {}, set()
        self.tensors = [self.input(self.shape())]
        self.outputs, self.decisions = [], {}
        self.grow()

    def grow(self):
        steps = [getattr(self, name) for name in dir(self) if name.startswith("step_")]
        wanted = self.rng.integers(2, 8)
        while len(self.tensors) <= wanted:
            x = self.tensors[-1] if self.rng.random() < 0.85 else self.pick(self.tensors)
            if y := self.pick(steps)(x):
                self.tensors.append(y)
        self.outputs += {self.tensors[-1].name: None, self.pick(self.tensors[1:]).name: None}

    def declare(self, model):
        """Gives the model's inputs their shapes, and returns the flags that those need."""
        return []

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def shape(self):
        while True:
            shape = tuple(self.pick(EXTENTS) for _ in range(self.rng.integers(1, 5)))
            if math.prod(shape) <= self.most_elements:
                return shape

    def add(self, table, value):
        name = f"{'x' if table is self.inputs else 'w'}{len(table)}"
        table[name] = value
        return name

    def input(self, shape, scale=1.0):
        return Tensor(self.add(self.inputs, normal(self.rng, *shape, scale=scale)), shape, True)

    def operand(self, shape, scale=1.0):
        if self.rng.random() < 0.5:
            return self.input(shape, scale).name
        return self.add(self.weights, normal(self.rng, *shape, scale=scale))

    def numbers(self, *values):
        return self.add(self.weights, ints(*values))

    def emit(self, call, shape, exact):
        if math.prod(shape) > self.most_elements:
            return None
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {call}")
        read = re.findall(r"\w+", call)
        self.noisy |= {name} if read[0] in ("MatMul", "Conv") or self.noisy.intersection(read) else set()
        return Tensor(name, tuple(int(extent) for extent in shape), exact, name not in self.noisy)

    def constant(self, value):
        return self.add(self.weights, np.float32(value))

    def axis(self, x):
        return int(self.rng.integers(len(x.shape)))

    def broadcastable(self, x):
        return tuple(extent if self.rng.random() < 0.6 else 1 for extent in x.shape[self.axis(x) :])

    @staticmethod
    def replaced(x, axis, *extents):
        return x.shape[:axis] + extents + x.shape[axis + 1 :]

    def step_transpose(self, x):
        order = self.rng.permutation(len(x.shape)).tolist()
        return self.emit(f"Transpose<perm={order}>({x.name})", [x.shape[axis] for axis in order], x.exact)

    def step_reshape(self, x):
        shape, rest = [], math.prod(x.shape)
        for _ in range(self.rng.integers(0, 4)):
            shape.append(self.pick([factor for factor in range(1, min(rest, 128) + 1) if rest % factor == 0]))
            rest //= shape[-1]
        shape = self.rng.permutation([*shape, rest]).tolist()
        return self.emit(f"Reshape({x.name}, {self.numbers(*shape)})", shape, x.exact)

    def step_slice(self, x):
        axis = self.axis(x)
        extent, step = x.shape[axis], self.pick([1, 1, 1, 2, 3, -1])
        start = self.pick([first for first in (0, 1, 3, 16, 32) if first < extent])
        end = int(self.rng.integers(start + 1, extent + 1))
        count = len(range(start, end, abs(step)))
        start, end = (start, end) if step > 0 else (end - 1, start - 1 - extent)
        bounds = ", ".join(self.numbers(value) for value in (start, end, axis, step))
        return self.emit(f"Slice({x.name}, {bounds})", self.replaced(x, axis, count), x.exact)

    def step_pad(self, x):
        pads = np.array([self.pick([0, 0, 0, 1, 2, 16, 32]) for _ in 2 * x.shape])
        value = self.constant(self.pick([0, 1.5]))
        shape = np.array(x.shape) + pads.reshape(2, -1).sum(0)
        return self.emit(f"Pad({x.name}, {self.numbers(*pads)}, {value})", shape, x.exact)

    def step_concat(self, x):
        axis, extent = self.axis(x), self.pick(EXTENTS)
        shape = self.replaced(x, axis, x.shape[axis] + extent)
        if math.prod(shape) > self.most_elements:
            return None
        parts = self.rng.permutation([x.name, self.operand(self.replaced(x, axis, extent))])
        return self.emit(f"Concat<axis={axis}>({', '.join(parts)})", shape, x.exact)

    def step_expand(self, x):
        shape = [self.pick(EXTENTS) if extent == 1 else extent for extent in (1,) * (len(x.shape) < 4) + x.shape]
        return self.emit(f"Expand({x.name}, {self.numbers(*shape)})", shape, x.exact)

    def step_gather(self, x):
        axis, count = self.axis(x), self.pick(EXTENTS)
        indices = self.rng.integers(-x.shape[axis], x.shape[axis], count)
        name = self.add(self.pick([self.inputs, self.inputs, self.weights]), indices)
        return self.emit(f"Gather<axis={axis}>({x.name}, {name})", self.replaced(x, axis, count), x.exact)

    def step_arithmetic(self, x):
        alike = [other.name for other in self.tensors if other.shape == x.shape and other != x]
        other = self.pick(alike) if alike and self.rng.random() < 0.5 else self.operand(self.broadcastable(x))
        return self.emit(f"{self.pick(['Add', 'Mul', 'Max'])}({x.name}, {other})", x.shape, False)

    def step_function(self, x):
        return self.emit(f"{self.pick(['Relu', 'Tanh', 'Gelu', 'Sigmoid', 'Neg'])}({x.name})", x.shape, False)

    def step_select(self, x):
        mask = self.add(self.inputs, self.rng.random(self.broadcastable(x)) < 0.7)
        return self.emit(f"Where({mask}, {x.name}, {self.operand(self.broadcastable(x))})", x.shape, x.exact)

    def step_reduce(self, x):
        axes = sorted({self.axis(x), self.axis(x)} if self.rng.random() < 0.3 else {self.axis(x)})
        keep = int(len(axes) == len(x.shape) or self.rng.random() < 0.5)
        shape = [1 if axis in axes else extent for axis, extent in enumerate(x.shape) if keep or axis not in axes]
        kind = self.pick(["Max", "Min", "L1", "SumSquare"])
        call = f"Reduce{kind}<keepdims={keep}>({x.name}, {self.numbers(*axes)})"
        return self.emit(call, shape, x.exact and kind in ("Max", "Min"))

    def step_argmax(self, x):
        if x.exact:
            call = f"{self.pick(['ArgMax', 'ArgMin'])}<axis={self.axis(x)}>({x.name})"
            self.outputs.append(self.emit(call, (), True).name)

    def step_choose(self, x):
        """A maximum, a minimum or a leaky ReLU, which is right whichever way a close comparison goes."""
        if self.rng.random() < 0.5:
            bound = other = self.operand(self.broadcastable(x))
        else:
            bound, other = self.constant(0), self.emit(f"Mul({x.name}, {self.constant(0.1)})", x.shape, False).name
        holds = self.emit(f"{self.pick(['Greater', 'LessOrEqual'])}({x.name}, {bound})", x.shape, True)
        return self.emit(f"Where({holds.name}, {x.name}, {other})", x.shape, False)

    def step_decide(self, x):
        level = self.rng.uniform(0.1, 1)
        if self.rng.random() < 0.5:
            y = self.emit(f"{self.pick(['Greater', 'Less'])}({x.name}, {self.constant(level)})", x.shape, True)
            self.decisions[y.name] = Decision(x, lambda values: np.abs(values - level))
        else:
            steps = self.emit(f"Div({x.name}, {self.constant(level)})", x.shape, False)
            y = self.emit(f"{self.pick(['Floor', 'Ceil', 'Cast<to=7>'])}({steps.name})", x.shape, True)
            self.decisions[y.name] = Decision(x, lambda values: np.abs(values - level * np.round(values / level)))
        self.outputs.append(y.name)

    def step_find_own_extreme(self, x):
        """Every line holds its own extreme, however it was rounded."""
        axis = self.axis(x)
        axes, line = self.numbers(axis), self.replaced(x, axis, 1)
        extreme = self.emit(f"Reduce{self.pick(['Max', 'Min'])}({x.name}, {axes})", line, False)
        if self.rng.random() < 0.5:
            found = self.emit(f"Equal({x.name}, {extreme.name})", x.shape, True)
            marks = self.emit(f"Cast<to=1>({found.name})", x.shape, True)
            self.outputs.append(self.emit(f"ReduceMax({marks.name}, {axes})", line, True).name)
        else:
            gaps = self.emit(f"Sub({x.name}, {extreme.name})", x.shape, False)
            sizes = self.emit(f"Abs({gaps.name})", x.shape, False)
            self.outputs.append(self.emit(f"ReduceMin({sizes.name}, {axes})", line, True).name)

    def step_softmax(self, x):
        # Large inputs would magnify their own rounding.
        return self.emit(f"Softmax<axis={self.axis(x)}>({x.name})", x.shape, False) if x.exact else None

    def step_matmul(self, x):
        extent = self.pick(EXTENTS)
        if len(x.shape) < 2 or max(x.shape[-2:]) > 200:
            return None
        batch = x.shape[:-2] if self.rng.random() < 0.5 else ()
        if math.prod(x.shape[:-2]) * extent * max(x.shape[-2:]) > self.most_elements:
            return None
        if self.rng.random() < 0.7:
            other = self.operand((*batch, x.shape[-1], extent), x.shape[-1] ** -0.5)
            return self.emit(f"MatMul({x.name}, {other})", (*x.shape[:-1], extent), False)
        other = self.operand((*batch, extent, x.shape[-2]), x.shape[-2] ** -0.5)
        return self.emit(f"MatMul({other}, {x.name})", self.replaced(x, len(x.shape) - 2, extent), False)

    def step_convolve(self, x):
        if len(x.shape) not in (3, 4) or x.shape[1] > 65:
            return None
        filters, window, stride = self.pick([1, 5, 32, 40]), self.pick([1, 3]), self.pick([1, 1, 2])
        rank = len(x.shape) - 2
        weights = normal(self.rng, filters, x.shape[1], *[window] * rank, scale=(x.shape[1] * window**rank) ** -0.5)
        shape = [x.shape[0], filters] + [(extent - 1) // stride + 1 for extent in x.shape[2:]]
        attributes = f"pads={[window // 2] * 2 * rank}, strides={[stride] * rank}"
        return self.emit(f"Conv<{attributes}>({x.name}, {self.add(self.weights, weights)})", shape, False)


class WideProgram(Program):
    """Large enough that splitting it over chips pays."""

    most_elements = 400_000

    def shape(self):
        while math.prod(shape := super().shape()) < self.most_elements / 8:
            pass
        return shape


class LargeProgram(Program):
    """Several tensors that together outgrow the L1 of two rows of workers, since the last steps read them all."""

    most_elements = 4_400_000

    def shape(self):
        columns = self.pick([96, 128, 177, 200])
        batches = self.pick([(), (3,), (8,)])
        return (*batches, int(self.rng.uniform(0.85, 1) * self.most_elements / columns / math.prod(batches)), columns)

    def grow(self):
        x = self.tensors[0]
        steps = [self.step_arithmetic, self.step_function, self.step_choose, self.step_select, self.step_rows]
        for _ in range(3):
            self.tensors.append(self.step_mix(self.tensors[-1]))
            self.tensors.append(self.pick(steps)(self.tensors[-1]))
        self.pick([self.step_decide, self.step_find_own_extreme])(self.pick(self.tensors[1:]))
        for earlier in self.tensors[2:-1:2]:
            self.tensors.append(self.emit(f"Add({self.tensors[-1].name}, {earlier.name})", x.shape, False))
        self.outputs.append(self.tensors[-1].name)

    def step_mix(self, x):
        """Each element of the result needs others, so the operand is stored."""
        if self.rng.random() < 0.3:
            return self.emit(f"MatMul({x.name}, {self.operand(x.shape[-1:] * 2, x.shape[-1] ** -0.5)})", x.shape, False)
        mean = self.emit(f"ReduceMean({x.name}, {self.numbers(-2)})", self.replaced(x, len(x.shape) - 2, 1), False)
        return self.emit(f"Sub({x.name}, {mean.name})", x.shape, False)

    def step_rows(self, x):
        order = self.add(self.inputs, self.rng.permutation(x.shape[-2]))
        return self.emit(f"Gather<axis=-2>({x.name}, {order})", x.shape, x.exact)


class VaryingProgram(Program):
    """Is compiled for more than its one call needs. The simulator has garbage beyond each extent."""

    most_elements = 12_000

    def declare(self, model):
        ranges = {}
        for given in model.graph.input:
            for axis, dimension in enumerate(given.type.tensor_type.shape.dim):
                extent = dimension.dim_value
                if extent > 1 and given.name not in self.settings and self.rng.random() < 0.8:
                    dimension.dim_param = f"n{extent}" if self.rng.random() < 0.7 else f"{given.name}_{axis}"
                    lowest, room = self.pick([0, 1, 2]), self.pick([0, 1, 2, extent // 3, extent])
                    ranges.setdefault(dimension.dim_param, f"{lowest}..{extent + room}")
        return [f"--dim={name}={ends}" for name, ends in ranges.items()] + [f"--schedules={self.pick([1, 1, 1, 2])}"]

    def grow(self):
        self.settings = set()
        super().grow()

    def computed(self, name):
        """The same integers from an input, with some room around them."""
        values = self.weights[name]
        self.settings.add(given := self.add(self.inputs, values))
        lowest = np.maximum(values - 2, np.minimum(values, 1))
        highest = values + self.rng.integers(0, 3, values.shape)
        raised = super().emit(f"Max({given}, {self.numbers(*lowest)})", (), True)
        return super().emit(f"Min({raised.name}, {self.numbers(*highest)})", (), True).name

    def measured(self, name):
        """The same integers, as the shape of an input."""
        return super().emit(f"Shape({self.input(tuple(self.weights[name])).name})", (), True).name

    def emit(self, call, shape, exact):
        operator, *operands = re.findall(r"\w+", call)
        ways = {"Reshape": [self.computed, self.measured, self.measured], "Expand": [self.computed, self.measured]}
        ways |= {"Slice": [self.computed, str], "Pad": [self.computed, str]}
        if operator in ways and math.prod(shape) <= self.most_elements:
            for name in operands[1 : 3 if operator == "Slice" else 2]:
                call = re.sub(rf"\b{name}\b", self.pick(ways[operator])(name), call)
        return super().emit(call, shape, exact)

    def step_expand(self, x):
        """An extent that only happens to be 1 does not broadcast."""
        shape = (self.pick(EXTENTS), *x.shape)
        return self.emit(f"Expand({x.name}, {self.numbers(*shape)})", shape, x.exact) if len(shape) <= 4 else None

    def step_compress(self, x):
        axis = self.axis(x)
        keep = self.rng.random(x.shape[axis]) < 0.6
        keep[self.rng.integers(len(keep))] = True
        call = f"Compress<axis={axis}>({x.name}, {self.add(self.inputs, keep)})"
        return self.emit(call, self.replaced(x, axis, keep.sum()), x.exact)


def seeds(usual):
    return range(*map(int, os.environ.get("TILEWRIGHT_SEEDS", usual).split(":")))


def check_program(program, precision, target="n150", pins=None, worker_rows=None, place=0):
    print("\n".join(program.lines), *(f"{name}: {value.shape}" for name, value in program.inputs.items()), sep="\n")
    model = build("\n".join(program.lines), program.inputs, program.weights, program.outputs)
    flags = program.declare(model)
    print(*flags)
    source = (plan_of(model, precision, place), len(program.outputs)) if place else model
    result = run(source, program.inputs, precision, target, pins, worker_rows=worker_rows, flags=flags)

    # A sum may cancel, so errors are weighed against the largest value anywhere on the way.
    names = [tensor.name for tensor in program.tensors[1:]]
    everything = reference(build("\n".join(program.lines), program.inputs, program.weights, names), program.inputs)
    values = {"x0": program.inputs["x0"], **dict(zip(names, everything, strict=True))}
    largest = dict(
        zip(values, np.maximum.accumulate([np.abs(each).max(initial=1) for each in values.values()]), strict=True)
    )
    inexact = {tensor.name for tensor in program.tensors if not tensor.exact}
    for name, got, expected in zip(program.outputs, result.outputs, reference(model, program.inputs), strict=True):
        assert got.shape == expected.shape
        if decision := program.decisions.get(name):
            subject = decision.subject
            error = TOLERANCES["f32" if subject.clean else precision] * largest[subject.name]
            compare(np.where(decision.margin(values[subject.name]) > error, got, expected), expected, 0)
        elif name in inexact:
            np.testing.assert_allclose(got, expected, rtol=0, atol=TOLERANCES[precision] * largest[name])
        else:
            compare(got, expected, 0)
    return result


@pytest.mark.parametrize("seed", seeds("0:80"))
def test_random_program(seed):
    check_program(Program(seed), ["f32", "bf16", "bf16", "bfp8"][seed % 4])


@pytest.mark.parametrize("seed", [*seeds("0:16"), 1032])
def test_random_program_whose_extents_vary(seed):
    """In 1032 a worker with no share of a gathered tensor reuses its addresses after a meeting."""
    check_program(VaryingProgram(3000 + seed), ["f32", "bf16"][seed % 2], "n300" if seed % 8 == 7 else "n150")


@pytest.mark.parametrize("seed", seeds("0:16"))
def test_random_program_under_a_plan_that_lost(seed):
    """Other prices, or --tune, may choose any of them."""
    program = (WideProgram if seed % 2 else Program)(2000 + seed)
    check_program(program, ["f32", "bf16", "bf16"][seed % 3], place=int(program.rng.choice([1, 2, 3, 5, 9, 30])))


@pytest.mark.parametrize("seed", seeds("0:12"))
def test_random_program_on_a_mesh(seed):
    check_program(WideProgram(1000 + seed), "bf16", "t3000" if seed % 4 == 3 else "n300")


@pytest.mark.parametrize("seed", seeds("0:3"))
def test_random_program_beyond_l1(seed):
    result = check_program(LargeProgram(seed), "bf16", worker_rows=2)
    assert "scratch result" in result.memory_map


@pytest.mark.parametrize("seed", seeds("0:20"))
def test_random_pins(seed):
    program, target = Program(seed), "t3000" if seed % 5 == 4 else "n300"
    model = build("\n".join(program.lines), program.inputs, program.weights, program.outputs)
    ranks = {name: value.ndim for name, value in program.inputs.items()}
    ranks |= {output.name: len(output.type.tensor_type.shape.dim) for output in model.graph.output}
    pins = {}
    for name, rank in ranks.items():
        if rank > 0 and (name == "x0" or program.rng.random() < 0.6):
            splits = program.pick([["01"], ["1"], ["0", "1"], ["0"], ["01"], []])
            pins[name] = ",".join(program.rng.permutation((splits + ["_"] * rank)[:rank]))
    print(target, pins)
    check_program(program, ["f32", "bf16"][seed % 2], target, pins)
