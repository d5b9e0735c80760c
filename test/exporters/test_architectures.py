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
        # Where two experts nearly tie for a token, rounding may choose the other.
        assert sum(correlation(*pair) < 0.999 for pair in zip(coarse[0], expected[0], strict=True)) <= 1
    else:
        assert correlation(coarse, expected) >= 0.999
