"""Small models with random weights, as each of PyTorch's exporters writes them."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

sys.path += [str(Path(__file__).parents[1] / "models"), str(Path(__file__).parents[2] / "examples")]
import harness  # noqa: E402
from accuracy import judge, measure  # noqa: E402

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("onnxscript")

# Whatever PyTorch's own error is.
MOST_ERROR = 0.045
DECODER = {"vocab_size": 101, "hidden_size": 64, "intermediate_size": 88, "num_hidden_layers": 2}
DECODER |= {"num_attention_heads": 4, "num_key_value_heads": 2, "use_cache": False, "initializer_range": 0.1}
ARCHITECTURES = {
    # PyTorch cannot export its fused attention.
    "swin": {
        "attn_implementation": "eager",
        "image_size": 56,
        "embed_dim": 24,
        "depths": [2, 2],
        "num_heads": [2, 4],
        "window_size": 7,
    },
    "xglm": {
        "vocab_size": 101,
        "d_model": 64,
        "ffn_dim": 88,
        "num_layers": 2,
        "attention_heads": 4,
        "use_cache": False,
    },
    "llama": DECODER,
    # The default loops over the experts that the sample's tokens chose, which no static graph can say.
    "mixtral": DECODER | {"num_local_experts": 4, "experts_implementation": "batched_mm"},
    "mobilenet_v2": {"image_size": 64, "depth_multiplier": 0.35, "initializer_range": 0.2},
}


class LastState(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        mask = {} if x.is_floating_point() else {"attention_mask": torch.ones_like(x)}
        return self.model(x, **mask).last_hidden_state


def export(architecture, dynamo, path):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **ARCHITECTURES[architecture])
    model = LastState(transformers.AutoModel.from_config(config))
    side = getattr(config, "image_size", None)
    sample = torch.randn(1, 3, side, side) if side else torch.randint(3, config.vocab_size, (1, 19))
    return export_module(model, sample, dynamo, path)


def export_module(module, sample, dynamo, path):
    """The model, its inputs, and what PyTorch makes of them in bf16."""
    torch.onnx.export(module.eval(), (sample,), path, input_names=["x"], dynamo=dynamo)
    with torch.no_grad():
        in_bf16 = module.bfloat16()(sample.bfloat16() if sample.is_floating_point() else sample)
    return onnx.load(path), {"x": sample.numpy()}, in_bf16.float().numpy()


def has_clear_routes(model, inputs):
    """For each token, whether every router of the reference prefers its second expert to its third by more than the
    errors that bf16 leaves in their shares, of about 1.5% each. In a closer call either expert is right."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    routers = [node.input[0] for node in model.graph.node if node.op_type == "TopK"]
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in routers)
    shares = np.sort(harness.reference(probed, inputs)[1:])
    return np.all(shares[..., -2] > 1.03 * shares[..., -3], 0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [True, False], ids=["dynamo", "torchscript"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_matches_onnx_runtime(architecture, dynamo, tmp_path):
    model, inputs, pytorch = export(architecture, dynamo, tmp_path / "model.onnx")
    (expected,) = harness.reference(model, inputs)
    harness.compare(harness.run(model, inputs).outputs[0], expected, 1e-4)
    coarse = harness.run(model, inputs, "bf16").outputs[0]
    if architecture == "mixtral":
        is_clear = has_clear_routes(model, inputs)
        assert is_clear.mean() > 0.75
        coarse, expected, pytorch = (each[0, is_clear] for each in (coarse, expected, pytorch))
        assert max(measure(*token).error for token in zip(coarse, expected, strict=True)) <= MOST_ERROR
    assert judge(coarse, expected, pytorch) and measure(coarse, expected).error <= MOST_ERROR


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["efficientnet_b0", "squeezenet1_1"])
def test_a_deep_network_is_about_as_accurate_as_in_pytorch(name, tmp_path):
    torch.manual_seed(0)
    module = pytest.importorskip("torchvision").models.get_model(name)
    model, inputs, pytorch = export_module(module, torch.randn(1, 3, 224, 224), False, tmp_path / "model.onnx")
    assert judge(harness.run(model, inputs, "bf16").outputs[0], harness.reference(model, inputs)[0], pytorch)
