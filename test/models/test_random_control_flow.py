"""Seeded graphs of nested branches, loops and scans.

Their values are small whole numbers, so every precision must give ONNX Runtime's results exactly.
TILEWRIGHT_SEEDS=FIRST:END picks the seeds, for a longer run.
"""

import numpy as np
import pytest
from harness import build, compare, reference, run
from test_random_programs import EXTENTS, seeds


class Program:
    """Every tensor that statements make is a matrix of one shape. A scope lists those that a statement may read."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.rows, self.columns = int(self.pick(EXTENTS)), int(self.pick(EXTENTS))
        self.inputs, self.weights, self.names = {}, {}, 0
        self.type = self.choose_type()
        scope = [self.shaped(self.numbers(self.rows, self.columns), "rc", is_input=True)]
        self.text = self.statements(scope, 0) + self.pick(self.control)(self, scope, 0) + self.statements(scope, 1)
        self.outputs = list({scope[-1]: None, self.pick(scope[1:]): None})

    def choose_type(self):
        return f"float[{self.rows}, {self.columns}]"

    def declare(self, model):
        """Gives the model's inputs their shapes, and returns the flags that those need."""
        return []

    def shaped(self, value, axes, is_input=False):
        """An operand. Along each of its `axes` lie the rows (r), the columns (c), or something fixed."""
        return self.given(self.inputs, value) if is_input else self.either(value)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def name(self):
        self.names += 1
        return f"t{self.names}"

    def numbers(self, *shape):
        return self.rng.integers(-3, 4, shape).astype(np.float32)

    def given(self, table, value):
        name = self.name()
        table[name] = np.asarray(value)
        return name

    def either(self, value):
        return self.given(self.pick([self.inputs, self.weights]), value)

    def read(self, scope):
        return scope[-1] if self.rng.random() < 0.5 else self.pick(scope)

    def statements(self, scope, depth):
        kinds = [Program.arithmetic] * 2 + (self.control if depth < 2 else [])
        return "".join(self.pick(kinds)(self, scope, depth) for _ in range(self.rng.integers(0, 3)))

    def formulas(self, scope, x, y):
        return [
            lambda: f"{y} = Sub({x}, {self.read(scope)})",
            lambda: f"{y} = Mul({x}, {self.shaped(self.numbers(self.columns), 'c')})",
            lambda: f"{y} = MatMul({x}, {self.shaped(self.numbers(self.columns, self.columns) // 3, 'cc')})",
            lambda: f"{y} = Gather({x}, {self.shaped(self.rng.permutation(self.rows), 'r')})",
        ]

    def arithmetic(self, scope, _):
        x, wide, y = self.read(scope), self.name(), self.name()
        statements = self.pick(self.formulas(scope, x, wide))()
        lowest, highest = (self.given(self.weights, np.float32(end)) for end in (-5, 5))
        scope.append(y)
        return f"{statements} {y} = Clip({wide}, {lowest}, {highest})\n"

    def condition(self, scope, name):
        flat, first = self.name(), self.name()
        shape, place = self.given(self.weights, [-1]), self.given(self.weights, self.rng.integers(self.rows))
        return (
            f"{flat} = Reshape({self.read(scope)}, {shape}) {first} = Gather({flat}, {place}) "
            f"{name} = Greater({first}, {self.given(self.weights, np.float32(self.pick([-2.5, -0.5, 0.5])))})\n"
        )

    def block(self, scope, depth, count):
        """Some statements that end in `count` results, of which any may be an outer tensor or equal another."""
        text, results = self.statements(scope, depth + 1), [self.name() for _ in range(count)]
        return text + "".join(f"{result} = Identity({self.read(scope)})\n" for result in results), results

    def declared(self, names):
        return ", ".join(f"{self.type} {name}" for name in names)

    def branch(self, scope, depth):
        holds, results = self.name(), [self.name() for _ in range(self.rng.integers(1, 3))]
        sides = []
        for side in ["then", "else"]:
            text, given = self.block(list(scope), depth, len(results))
            sides.append(f"{side}_branch = {self.name()} () => ({self.declared(given)}) {{\n{text}}}")
        text = f"{self.condition(scope, holds)}{', '.join(results)} = If<{', '.join(sides)}>({holds})\n"
        scope += results
        return text

    def loop(self, scope, depth):
        carried = [self.name() for _ in range(self.rng.integers(1, 4))]
        inner, goes, on = scope + carried, self.name(), self.name()
        text, nexts = self.block(inner, depth, len(carried))
        text += self.condition(inner, on) if self.rng.random() < 0.5 else f"{on} = Identity({goes})\n"
        operands = [self.either(self.rng.integers(0, 4)), self.either(self.rng.random() < 0.9)]
        operands += [self.read(scope) for _ in carried]
        results = [self.name() for _ in carried]
        scope += results
        return (
            f"{', '.join(results)} = Loop({', '.join(operands)}) <body = {self.name()} (int64 {self.name()}, "
            f"bool {goes}, {self.declared(carried)}) => (bool {on}, {self.declared(nexts)}) {{\n{text}}}>\n"
        )

    def collecting_loop(self, scope, depth):
        """It runs once or more, and the largest of what it collects goes on."""
        state, on, last, collected, largest = (self.name() for _ in range(5))
        inner = [*scope, state]
        text, results = self.block(inner, depth, 2)
        operands = [self.given(self.weights, 3), self.given(self.weights, True), self.read(scope)]
        scope += [last, largest]
        return (
            f"{last}, {collected} = Loop({', '.join(operands)}) <body = {self.name()} (int64 {self.name()}, "
            f"bool {self.name()}, {self.type} {state}) => (bool {on}, {self.declared(results)}) "
            f"{{\n{text}{self.condition(inner, on)}}}>\n"
            f"{largest} = ReduceMax<keepdims=0>({collected}, {self.given(self.weights, [0])})\n"
        )

    def scan(self, scope, depth):
        state, part, last = self.name(), self.name(), self.name()
        text, results = self.block([*scope, part, state], depth, 1)
        operands = f"{self.read(scope)}, {self.shaped(self.numbers(2, self.rows, self.columns), '_rc')}"
        scope.append(last)
        return (
            f"{last} = Scan<num_scan_inputs=1, scan_input_directions=[{self.rng.integers(2)}], body = {self.name()} "
            f"({self.declared([state, part])}) => ({self.declared(results)}) {{\n{text}}}>({operands})\n"
        )

    control = [branch, branch, loop, loop, collecting_loop, scan]  # noqa: RUF012


class VaryingProgram(Program):
    """Its rows, its columns or both have a range, and further extents come from data, also in branches and loops. The
    simulator has garbage beyond each extent."""

    def choose_type(self):
        extents = {"r": self.rows, "c": self.columns}
        self.ranges, self.axes = {}, {}
        for axis in self.pick(["r", "c", "rc", "rc"]):
            extent = extents[axis]
            self.ranges[axis] = (
                f"{min(self.pick([0, 1, 2]), extent)}..{extent + self.pick([1, 2, 1 + extent // 3, 32])}"
            )
        return "float[?, ?]"

    def shaped(self, value, axes, is_input=False):
        name = super().shaped(value, axes, is_input or bool(self.ranges.keys() & set(axes)))
        self.axes[name] = axes
        return name

    def declare(self, model):
        for given in model.graph.input:
            for axis, dimension in zip(self.axes.get(given.name, ""), given.type.tensor_type.shape.dim, strict=False):
                if axis in self.ranges:
                    dimension.dim_param = axis
        return [f"--dim={axis}={ends}" for axis, ends in self.ranges.items()] + [
            f"--schedules={self.pick([1] * 7 + [2])}"
        ]

    def formulas(self, scope, x, y):
        axis, part, line = self.rng.integers(2), self.name(), self.name()

        def against(selection):
            """Each element less something of its line, which any garbage there would spoil."""
            kind = self.pick(["Max", "Min", "Sum"])
            return f"{part} = {selection} {line} = Reduce{kind}({part}, {self.given(self.weights, [axis])}) " + (
                f"{y} = Sub({x}, {line})"
            )

        def kept():
            keep = self.rng.random((self.rows, self.columns)[axis]) < 0.6
            keep[self.rng.integers(len(keep))] = True
            return self.shaped(keep, "rc"[axis], is_input=True)

        def first_few():
            end = self.given(self.inputs, [self.rng.integers(1, 40)])
            return f"{self.given(self.weights, [0])}, {end}, {self.given(self.weights, [axis])}"

        return [
            *super().formulas(scope, x, y),
            lambda: against(f"Identity({self.read(scope)})"),
            lambda: against(f"Compress<axis={axis}>({self.read(scope)}, {kept()})"),
            lambda: against(f"Slice({self.read(scope)}, {first_few()})"),
        ]


def check_program(program, seed):
    model = build(program.text, program.inputs, program.weights, program.outputs)
    flags = program.declare(model)
    print(program.text, *flags)
    target = "n300" if seed % 5 == 4 else "n150"
    rows = 2 if seed % 3 else None
    result = run(model, program.inputs, ["f32", "bf16"][seed % 2], target, worker_rows=rows, flags=flags)
    for got, expected in zip(result.outputs, reference(model, program.inputs), strict=True):
        compare(got, expected, 0)


@pytest.mark.parametrize("seed", seeds("0:10"))
def test_random_control_flow(seed):
    check_program(Program(seed), seed)


@pytest.mark.parametrize("seed", seeds("0:8"))
def test_random_control_flow_whose_extents_vary(seed):
    check_program(VaryingProgram(5000 + seed), seed)
