"""A call that fails changes no state, and the calls behind it run as if it had not been made."""

import numpy as np
import onnx
import pytest
import tilewright
from harness import build, devices, ints, normal, reference

PICKS = 80


class Decoder:
    """Two caches and a counter. The position can fail at an update, and any pick after it, on a worker of its own."""

    def __init__(self, folder, shape=(2, 40, 50), axis=1, precision="f32", target="n150", options=(), slices=1):
        self.rng, self.line = np.random.default_rng(axis), [slices if i == axis else n for i, n in enumerate(shape)]
        self.slices = slices
        self.start = {"keys": normal(self.rng, *shape), "values": normal(self.rng, *shape), "count": ints(2**32 - 2)}
        body = f"""at = Expand(position, line) next_keys = ScatterElements<axis = {axis}>(keys, at, row)
                   other = Neg(row) next_values = ScatterElements<axis = {axis}>(values, at, other)
                   next_count = Add(count, one) top = ReduceMax<keepdims = 0>(next_values)
                   table = Max(rows, top) picked = Gather(table, picks)"""
        weights = {"line": ints(*self.line), "one": ints(1), "rows": normal(self.rng, 5, 32, 32)}
        self.names = ["next_keys", "next_values", "next_count"]
        self.decode = build(body, self.step(0) | self.start, weights, [*self.names, "picked"])
        body = "next_keys = Gather(bank, choice) next_values = Neg(next_keys) next_count = Identity(first)"
        self.bank = normal(self.rng, 2, *shape)
        prefill = build(body, {"choice": np.array(0), "first": ints(0)}, {"bank": self.bank}, self.names)
        onnx.save(self.decode, folder / "decode.onnx")
        onnx.save(prefill, folder / "prefill.onnx")
        options = [f"--entry=prefill={folder / 'prefill.onnx'}", "--feed=next_*=*", *options]
        self.path, self.target = folder / "model.ttb", target
        tilewright.compile(
            folder / "decode.onnx", output=self.path, precision=precision, target=target, options=options
        )

    def step(self, position, bad_pick=None):
        picks = np.where(np.arange(PICKS) == bad_pick, 5, 1)
        # Of several, the first is good, and the others repeat one index.
        position = ints(position) if self.slices == 1 else ints(0, *[position] * (self.slices - 1))[:, None]
        return {"position": position, "row": normal(self.rng, *self.line), "picks": picks}

    def models(self):
        return (tilewright.load(self.path, device) for device in devices(self.target))

    def check(self, model, state, steps):
        """Enqueues all steps before it waits for any. Each comes with the message that it fails with, or None."""
        calls = [model.entries["decode"].enqueue(step, self.names) for step, _ in steps]
        for call, (step, message) in zip(calls, steps, strict=True):
            if message:
                with pytest.raises(tilewright.Error, match=message):
                    call.result()
                continue
            expected = reference(self.decode, state | step)[:3]
            for got, wanted in zip(call.result(), expected, strict=True):
                np.testing.assert_array_equal(got, wanted)
            state = dict(zip(state, expected, strict=True))


MESH = {"target": "n300", "options": [f"--shard={n}{name}=1,_,_" for n in ("", "next_") for name in ("keys", "values")]}


@pytest.mark.parametrize(
    "settings",
    [{"axis": 1, "precision": "bf16"}, {"axis": 1}, {"axis": 0}, {"axis": 2, "precision": "bf16"}]
    + [{"shape": (2, 200, 50), "slices": 3}]
    + [{"target": "n300", "options": [*MESH["options"], "--shard=picks=1", "--shard=picked=1,_,_"]}],
    ids=["rows in bf16", "rows", "tiles", "columns", "several rows", "mesh"],
)
def test_calls_behind_a_fault_see_the_state_before_it(tmp_path, settings):
    decoder = Decoder(tmp_path, **settings)
    given = {name: value + 1 for name, value in decoder.start.items()}
    steps = [
        (decoder.step(1, bad_pick=0), "index 5"),
        (decoder.step(1), None),
        (decoder.step(999), "index 999"),
        (decoder.step(-1, bad_pick=PICKS - 1), "index 5"),
        (decoder.step(1, bad_pick=PICKS // 2) | given, "index 5"),
        (decoder.step(-2), None),
    ]
    for model in decoder.models():
        for name, value in decoder.start.items():
            model.set(name, value)
        decoder.check(model, decoder.start, steps)


@pytest.mark.parametrize("settings", [{}, MESH], ids=["one chip", "mesh"])
def test_an_entry_point_that_only_makes_state(tmp_path, settings):
    decoder = Decoder(tmp_path, **settings)
    for model in decoder.models():
        prefill, decode = model.entries["prefill"], model.entries["decode"]
        prefill.enqueue(choice=2, first=[7])
        for _ in range(2):
            with pytest.raises(tilewright.Error, match="has no value, as the call that feeds it has failed: index 2"):
                decode(**decoder.step(0))
        for choice, first in ((1, 3), (9, 4)):
            prefill.enqueue(choice=choice, first=[first])
        state = {"keys": decoder.bank[1], "values": -decoder.bank[1], "count": ints(3)}
        decoder.check(model, state, [(decoder.step(40), "index 40"), (decoder.step(39), None)])
        for name, value in decoder.start.items():
            model.set(name, value)
        prefill.enqueue(choice=-3, first=[5])
        decoder.check(model, decoder.start, [(decoder.step(2), None)])


def test_calls_queued_behind_the_first_keep_what_it_makes(tmp_path):
    decoder = Decoder(tmp_path)
    for model in decoder.models():
        model.entries["prefill"].enqueue(choice=0, first=[3])
        state = {"keys": decoder.bank[0], "values": -decoder.bank[0], "count": ints(3)}
        decoder.check(model, state, [(decoder.step(3, bad_pick=7), "index 5"), (decoder.step(4), None)])
