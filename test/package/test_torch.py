"""The wheel's module, with PyTorch. `./dev test-all` installs that."""

import numpy as np
import pytest
import tilewright

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


def network():
    return torch.nn.Sequential(torch.nn.Linear(19, 33), torch.nn.BatchNorm1d(33), torch.nn.GELU()).eval()


@pytest.fixture(autouse=True)
def afresh(monkeypatch, tmp_path):
    monkeypatch.setenv("TILEWRIGHT_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)
    torch.compiler.reset()


@pytest.fixture
def compilations(monkeypatch):
    counted, run = [], tilewright._tools.run
    monkeypatch.setattr(tilewright._tools, "run", lambda *command: counted.append(command) or run(*command))
    return counted


def test_a_module_takes_and_gives_tensors_or_arrays():
    module, x = network(), torch.randn(5, 19)
    model = tilewright.compile(module, x, output_names=["y"])
    assert model.entries["main"].outputs == [("y", "f32", (5, 33))]
    for form in (x, x.clone().requires_grad_(), x.T.contiguous().T):
        torch.testing.assert_close(model(form), module(x).detach())
    torch.testing.assert_close(model(x.numpy()), module(x).detach().numpy())


def test_bf16_and_named_inputs():
    class Choose(torch.nn.Module):
        def forward(self, keep, values):
            return torch.where(keep, values, -values), values.argmax()

    inputs = {"values": torch.randn(7).bfloat16(), "keep": torch.rand(7) < 0.5}
    torch.testing.assert_close(tilewright.compile(Choose(), inputs)(**inputs), Choose()(**inputs), rtol=0, atol=0)


def test_the_back_end_follows_shapes_and_weights(compilations):
    module = network()
    compiled = torch.compile(module, backend="tilewright")
    for rows, count in [(5, 1), (5, 1), (7, 2), (32, 2), (2, 2), (33, 3), (128, 3)]:
        x = torch.randn(rows, 19)
        torch.testing.assert_close(compiled(x), module(x).detach())
        assert len(compilations) == count
    module.load_state_dict(network().state_dict())
    torch.testing.assert_close(compiled(x), module(x).detach())
    other = network()
    torch.testing.assert_close(torch.compile(other, backend="tilewright")(x), other(x).detach())


def test_a_module_takes_ranges():
    module = network()
    model = tilewright.compile(module, torch.randn(5, 19), dims={"0.0": (1, 40)}, options=["--schedules=1"])
    assert model.entries["main"].inputs[0].shape == (-1, 19)
    for x in (torch.randn(1, 19), torch.randn(40, 19)):
        torch.testing.assert_close(model(x), module(x).detach())


def test_a_marked_range_is_compiled_once_and_kept_on_disk(compilations, tmp_path):
    def attend(x):
        batch, length, _ = x.shape
        heads = x.reshape(batch, length, 2, 4).transpose(1, 2)
        mixed = torch.nn.functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
        return mixed.transpose(1, 2).reshape(batch * length, 8) / length, length + 1

    def check(*lengths):
        torch.compiler.reset()
        compiled = torch.compile(attend, backend="tilewright", options={"options": ["--schedules=1"]})
        for length in lengths:
            x = torch.randn(2, length, 8)
            torch._dynamo.mark_dynamic(x, 1, min=2, max=200)
            torch.testing.assert_close(compiled(x), attend(x))

    check(5, 200, 77)
    check(9)
    assert len(compilations) == 1
    (binary,) = (tmp_path / "cache").iterdir()
    binary.write_bytes(binary.read_bytes()[:100])
    check(9)
    assert len(compilations) == 2


def test_a_file_that_an_option_names_is_read_again(compilations, tmp_path):
    x, flags = torch.randn(7), tmp_path / "flags"
    for precision, is_exact in [("bf16", False), ("f32", True)]:
        flags.write_text(f"--precision={precision}")
        torch.compiler.reset()
        compiled = torch.compile(torch.neg, backend="tilewright", options={"options": [f"@{flags}"]})
        assert torch.equal(compiled(x), -x) == is_exact
    assert len(compilations) == 2


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "cache").touch()
    x = torch.randn(3)
    with pytest.warns(UserWarning, match="no binary is kept"):
        torch.testing.assert_close(torch.compile(torch.neg, backend="tilewright")(x), -x)


def test_a_graph_that_takes_no_range_is_compiled_for_each_shape():
    def stretch(x):
        return torch.nn.functional.interpolate(x, size=7)

    compiled, x = torch.compile(stretch, backend="tilewright"), torch.randn(1, 2, 5)
    torch._dynamo.mark_dynamic(x, 2)
    with pytest.warns(RuntimeWarning, match="each shape is compiled by itself"):
        torch.testing.assert_close(compiled(x), stretch(x))


def test_a_range_that_the_export_does_not_follow_is_refused():
    class Branching(torch.nn.Module):
        def forward(self, x):
            return x * 2 if x.shape[0] > 4 else x * 3

    with pytest.raises(tilewright.Error, match="export assumes that '0.0' >= 5"):
        tilewright.compile(Branching().eval(), torch.ones(6), dims={"0.0": (2, 16)})
    model = tilewright.compile(Branching().eval(), torch.ones(6), dims={"0.0": (5, 16)}, options=["--schedules=1"])
    torch.testing.assert_close(model(torch.ones(5)), torch.full((5,), 2.0))


def test_a_strided_network_takes_images_down_to_one_pixel_of_results():
    layers = [torch.nn.Conv2d(3, 4, 3, 2, 1), torch.nn.MaxPool2d(2), torch.nn.Conv2d(4, 4, 3, 2, 1)]
    module, dims = torch.nn.Sequential(*layers).eval(), {"0.0": (1, 3), "0.2": (4, 40), "0.3": (4, 40)}
    model = tilewright.compile(module, torch.randn(2, 3, 32, 24), dims=dims, options=["--schedules=1"])
    for x in (torch.randn(1, 3, 4, 7), torch.randn(3, 3, 40, 33)):
        torch.testing.assert_close(model(x), module(x).detach())


@pytest.mark.parametrize("function", [torch.nn.AdaptiveAvgPool2d(2), lambda x: x.chunk(2, 2)[1] * 2])
def test_the_back_end_is_right_where_the_export_follows_no_range(function):
    compiled = torch.compile(function, backend="tilewright")
    for side in (8, 12, 16, 10):
        x = torch.randn(1, 3, side, side)
        torch.testing.assert_close(compiled(x), function(x))


def test_the_back_end_takes_options_and_broken_graphs(compilations):
    def function(x, y):
        z, rows = (x @ y).relu(), x.shape[0] + 1
        torch._dynamo.graph_break()
        return {"sum": z.sum(0) * rows}

    x = torch.rand(9, 9)
    compiled = torch.compile(function, backend="tilewright", dynamic=True, options={"precision": "bf16"})
    torch.testing.assert_close(compiled(x, x.T), function(x, x.T), rtol=0.03, atol=0)
    assert ["--precision=bf16" in command for command in compilations] == [True, True]


def test_the_back_end_notices_every_write(compilations):
    module, x = network(), torch.randn(5, 19)
    linear, compiled = module[0], torch.compile(module, backend="tilewright")
    twin = torch.compile(lambda x: linear(x) + 1, backend="tilewright")

    def recalibrate():
        with torch.no_grad():
            module.train()(3 * torch.randn(8, 19) + 1)
        module.eval()

    def check():
        torch.testing.assert_close(compiled(x), module(x).detach())

    check()
    twin(x)
    for change in (lambda: linear.weight.data.mul_(2), recalibrate, lambda: linear.bias.data[3:4].fill_(7)):
        change()
        check()
    # The other graph has not been the first to see this change.
    torch.testing.assert_close(twin(x), linear(x).detach() + 1)
    array = linear.bias.detach().numpy()
    count = len(compilations)
    check()
    assert len(compilations) == count
    array[0] = 9
    del array
    check()


def test_only_weights_that_may_have_changed_are_read(monkeypatch):
    from tilewright import _weights

    values = np.ones(3, np.float32)
    owned, foreign = torch.ones(3), torch.from_numpy(values)
    assert _weights.fingerprint(owned) == _weights.fingerprint(foreign)
    values[1] = 2
    before = _weights.fingerprint(owned)
    assert before != _weights.fingerprint(foreign)
    monkeypatch.setattr(_weights, "_digest", None)
    assert (owned + 1).sum() == 6 and _weights.fingerprint(owned) == before


def test_the_back_end_takes_other_floats_and_inductors_settings():
    def function(x, scale):
        scale = scale * scale
        torch._dynamo.graph_break()
        return x * (1 - scale) + (1 if scale > 0.3 else 0), scale * 2

    x = torch.randn(4)
    compiled = torch.compile(function, backend="tilewright", mode="max-autotune")
    for scale in (0.5, 0.75, 1 - 1e-9, 0.25):
        torch.testing.assert_close(compiled(x, scale), function(x, scale))
    options = {"triton.cudagraphs": True, "precision": "f32"}
    torch.testing.assert_close(torch.compile(lambda x: -x, backend="tilewright", options=options)(x), -x)
    with pytest.raises(Exception, match="there is no option 'precison'; the back end takes: .*precision"):
        torch.compile(lambda x: x + 1, backend="tilewright", options={"precison": "bf16"})(x)


class Effect(torch.nn.Module):
    def __init__(self, effect):
        super().__init__()
        self.weight, self.last, self.effect = torch.nn.Parameter(torch.ones(3)), torch.ones(3), effect
        self.register_buffer("count", torch.zeros(3))
        self.eval()

    def forward(self, x):
        self.effect(self, x)
        return x * self.weight + self.count + self.last


REFUSED = {
    "input": (lambda: Effect(lambda _, x: x.add_(1)), "changes an input or a buffer in place"),
    "buffer": (lambda: Effect(lambda self, _: self.count.add_(1)), "changes an input or a buffer in place"),
    "data": (lambda: Effect(lambda self, _: self.weight.data.mul_(2)), "changes an input or a buffer in place"),
    "batch norm": (lambda: torch.nn.BatchNorm1d(3), r"in place.*model.eval\(\)"),
    "dropout": (lambda: torch.nn.Sequential(torch.nn.Dropout()), r"random numbers.*model.eval\(\)"),
    "attention": (lambda: torch.nn.TransformerEncoderLayer(3, 1, 4), r"random numbers.*model.eval\(\)"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_would_be_lost_is_refused(case):
    (make, message), x = REFUSED[case], torch.ones(2, 3)
    with pytest.raises(tilewright.Error, match=message):
        tilewright.compile(make(), x)
    if case != "input":
        with pytest.raises(tilewright.Error, match=message):
            torch.compile(make(), backend="tilewright")(x)
    assert x.tolist() == [[1] * 3] * 2


def test_the_back_end_writes_back_an_input_that_is_changed():
    def accumulate(total, x):
        total[1:].add_(x)
        return total * 2

    compiled, total = torch.compile(accumulate, backend="tilewright"), torch.zeros(3).add_(1)
    assert [compiled(total, torch.ones(2)).tolist() for _ in range(2)] == [[2, 4, 4], [2, 6, 6]]
    assert total.tolist() == [1, 3, 3]
    with pytest.raises(tilewright.Error, match="shares its memory"):
        compiled(total, total[:2])
    with pytest.raises(Exception, match="returns a view of an input"):
        torch.compile(lambda x: x.add_(1)[1:], backend="tilewright")(total)


def test_an_attribute_that_carries_state_is_refused():
    with pytest.raises(tilewright.Error, match=r"in place \('last'\)"):
        tilewright.compile(Effect(lambda self, x: setattr(self, "last", self.last + x)), torch.ones(3))


def test_training_mode_is_taken_where_it_loses_nothing():
    linear = torch.nn.utils.weight_norm(torch.nn.Linear(3, 3))
    module = torch.nn.Sequential(linear, torch.nn.Dropout(0), torch.nn.BatchNorm1d(3, track_running_stats=False))
    x = torch.randn(6, 3)
    torch.testing.assert_close(tilewright.compile(module, x)(x), module(x).detach(), atol=1e-4, rtol=0)
