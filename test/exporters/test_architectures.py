"""Small models with random weights, as each of PyTorch's exporters writes them."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

sys.path.append(str(Path(__file__).parents[1] / "models"))
import harness  # noqa: E402

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("onnxscript")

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
    torch.onnx.export(model.eval(), (sample,), path, input_names=["x"], dynamo=dynamo)
    return {"x": sample.numpy()}


def correlation(got, expected):
    return np.corrcoef(got.ravel(), expected.ravel())[0, 1]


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
    inputs = export(architecture, dynamo, tmp_path / "model.onnx")
    model = onnx.load(tmp_path / "model.onnx")
    (expected,) = harness.reference(model, inputs)
    harness.compare(harness.run(model, inputs).outputs[0], expected, 1e-4)
    coarse = harness.run(model, inputs, "bf16").outputs[0]
    if architecture == "mixtral":
        is_clear = has_clear_routes(model, inputs)
        assert is_clear.mean() > 0.75
        assert min(map(correlation, coarse[0, is_clear], expected[0, is_clear])) >= 0.999
    else:
        assert correlation(coarse, expected) >= 0.999
