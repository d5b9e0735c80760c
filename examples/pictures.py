"""Names what a picture shows, with an ImageNet classifier."""

import math
import sys
from pathlib import Path

from exported import argument_parser, logits_of, show_likeliest
from PIL import Image, ImageDraw
from transformers import AutoImageProcessor, AutoModelForImageClassification


def draw_clock() -> Image.Image:
    picture = Image.new("RGB", (512, 512), "wheat")
    draw = ImageDraw.Draw(picture)

    def at(hour: float, radius: float) -> tuple[float, float]:
        return 256 + radius * math.sin(hour * math.pi / 6), 256 - radius * math.cos(hour * math.pi / 6)

    draw.circle(at(0, 0), 210, fill="white", outline="saddlebrown", width=18)
    for hour in range(1, 13):
        draw.text(at(hour, 155), str(hour), fill="black", anchor="mm", font_size=44)
    for time, length, width in ((10.1, 85, 12), (2, 125, 8)):
        draw.line([at(0, 0), at(time, length)], fill="black", width=width)
    return picture


def classify(repository: str, description: str | None) -> None:
    parser = argument_parser(description)
    parser.add_argument("picture", nargs="?", type=Path, help="by default, a drawing of a clock")
    parser.add_argument("--batch", type=int, default=1, help="adds copies, each turned two degrees further")
    arguments = parser.parse_args()
    if arguments.batch < 1:
        parser.error("--batch must be at least 1")
    try:
        picture = Image.open(arguments.picture).convert("RGB") if arguments.picture else draw_clock()
    except OSError as error:
        parser.error(str(error))

    pictures = [picture.rotate(2 * number) for number in range(arguments.batch)]
    inputs = AutoImageProcessor.from_pretrained(repository)(pictures, return_tensors="np")
    model = AutoModelForImageClassification.from_pretrained(repository)
    logits, expected = logits_of(model, dict(inputs), arguments)
    print(f"\n{arguments.picture or 'A drawing of a clock'}")
    show_likeliest(logits[0], expected[0], model.config.id2label)
    if arguments.batch > 1:
        agreed = int((logits.argmax(-1) == expected.argmax(-1)).sum())
        print(f"ONNX Runtime has the same first choice for {agreed} of the {arguments.batch} pictures.")
        if agreed < arguments.batch:
            sys.exit("FAILED: some first choices differ.")
