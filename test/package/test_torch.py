"""The wheel's module, with PyTorch. `./dev test-all` installs that."""

import pytest
import tilewright

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.filterwarnings("ignore")


def network():
    return torch.nn.Sequential(torch.nn.Linear(19, 33), torch.nn.BatchNorm1d(33), torch.nn.GELU()).eval()


@pytest.fixture(autouse=True)
def afresh():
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
    for rows, count in [(5, 1), (5, 1), (7, 2), (7, 2)]:
        x = torch.randn(rows, 19)
        torch.testing.assert_close(compiled(x), module(x).detach())
        assert len(compilations) == count
    module.load_state_dict(network().state_dict())
    torch.testing.assert_close(compiled(x), module(x).detach())
    other = network()
    torch.testing.assert_close(torch.compile(other, backend="tilewright")(x), other(x).detach())


def test_the_back_end_takes_options_and_broken_graphs(compilations):
    def function(x, y):
        z, rows = (x @ y).relu(), x.shape[0] + 1
        torch._dynamo.graph_break()
        return {"sum": z.sum(0) * rows}

    x = torch.rand(9, 9)
    compiled = torch.compile(function, backend="tilewright", dynamic=True, options={"precision": "bf16"})
    torch.testing.assert_close(compiled(x, x.T), function(x, x.T), rtol=0.03, atol=0)
    assert ["--precision=bf16" in command for command in compilations] == [True, True]


def test_the_back_end_refuses_what_it_would_lose():
    with pytest.raises(tilewright.Error, match="changes an input or a buffer in place"):
        torch.compile(lambda x: x.add_(1) * 2, backend="tilewright")(torch.ones(3))
