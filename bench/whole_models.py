"""Whole models with random weights, at the batches and in the arithmetic of the vendor's hand-tuned ones."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from programs import Program, Shape, Workload, open_session

CYCLES_PER_SECOND = 1e9
VENDORS_ARITHMETIC = ("--precision=bfp8", "--fidelity=lofi")
TIMED_LAYERS = 2


@dataclass
class Model:
    """An input of two dimensions holds tokens."""

    build: Callable[[], Any]
    shape: Shape
    largest_error: float
    options: tuple[str, ...] = VENDORS_ARITHMETIC

    def __call__(self, folder: Path) -> Workload:
        import torch  # Only this suite needs PyTorch.

        class FirstOutput(torch.nn.Sequential):  # type: ignore[misc]
            def forward(self, x: Any) -> Any:
                result = self[0](x)
                return result if isinstance(result, torch.Tensor) else result[0]

        torch.manual_seed(0)
        module = FirstOutput(self.build()).eval()
        example = torch.randint(2, 500, self.shape) if len(self.shape) == 2 else torch.randn(self.shape)
        path, inputs = folder / "model.onnx", {"x": example.numpy()}
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(module, (example,), path, input_names=["x"], dynamo=False, opset_version=20)
        return Workload(path, inputs, lambda: open_session(path).run(None, inputs), self.options, self.largest_error)


def classifier(name: str) -> Any:
    import torchvision

    return torchvision.models.get_model(name)


def vit() -> Any:
    import transformers

    return transformers.ViTForImageClassification(transformers.ViTConfig(num_labels=1000))


def bert(width: int, heads: int, layers: int = TIMED_LAYERS) -> Any:
    import transformers

    config = transformers.BertConfig(
        hidden_size=width, num_attention_heads=heads, intermediate_size=4 * width, num_hidden_layers=layers
    )
    return transformers.BertModel(config, add_pooling_layer=False)


def rated(model: Model, goal: int, vendor: int, share_of_layers: float = 1) -> Program:
    """`goal` and `vendor` are samples a second through all layers."""
    samples = model.shape[0] * share_of_layers
    return Program(model, round(CYCLES_PER_SECOND * samples / goal), round(CYCLES_PER_SECOND * samples / vendor))


WHOLE_MODELS = {
    "ResNet-50, 16 images": rated(Model(lambda: classifier("resnet50"), (16, 3, 224, 224), 0.08), 12_700, 6_335),
    "MobileNetV2, 10 images": rated(Model(lambda: classifier("mobilenet_v2"), (10, 3, 224, 224), 0.08), 15_000, 3_730),
    "ViT-base, 8 images": rated(Model(vit, (8, 3, 224, 224), 0.06), 3_300, 1_641),
    "BERT-large, 2 of 24 layers": rated(
        Model(lambda: bert(1024, 16).encoder, (8, 384, 1024), 0.03), 600, 340, TIMED_LAYERS / 24
    ),
    "Sentence-BERT, 2 of 12 layers": rated(
        Model(lambda: bert(768, 12).encoder, (8, 384, 768), 0.03), 1_600, 660, TIMED_LAYERS / 12
    ),
    "MiniLM, 128 tokens, bf16": Program(
        Model(lambda: bert(384, 12, 6), (1, 128), 0.012, ("--precision=bf16",)), 180_000
    ),
}
