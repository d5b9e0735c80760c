"""Opens the HTML report in headless Chromium, and compares what it shows with the profile."""

import html
import re
import shutil
import subprocess

import numpy as np
import onnx
import pytest
from harness import build, normal, tool

BROWSER = shutil.which("chromium-headless-shell") or shutil.which("chromium")
ODD_NAME = '</script><!--<b id="markup">a & "b" é</b>'
pytestmark = pytest.mark.skipif(not BROWSER, reason="needs Chromium, which ./dev test installs")

# What a reader does: clicks region 1, presses the right arrow and searches.
VISIT = """<script>
document.querySelector('#rows [data-region="1"]').click(); dispatchEvent(new Event("hashchange"));
document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowRight", bubbles: true}));
dispatchEvent(new Event("hashchange"));
document.getElementById("filter").value = "SOFTMAX";
document.getElementById("filter").dispatchEvent(new Event("input"));
</script>"""


@pytest.mark.parametrize(("target", "workers"), [("n150", 72), ("n300", 128)])
def test_the_page_shows_the_profile(tmp_path, target, workers):
    rng = np.random.default_rng(0)
    weights = {"w": normal(rng, 128, 256), "v": normal(rng, 256, 64)}
    model = build("p = MatMul(x, w) s = Softmax(p) y = MatMul(s, v)", {"x": normal(rng, 256, 128)}, weights)
    model.graph.node[0].name = ODD_NAME
    onnx.save(model, tmp_path / "model.onnx")
    binary, page = tmp_path / "model.ttb", tmp_path / "report.html"
    tool("tt-compile", tmp_path / "model.onnx", "--precision=bf16", f"--target={target}", "-o", binary)
    table = tool("tt-exec", binary, "--input=[0.5]", "--profile", f"--html={page}")
    cycles = re.findall(r"^ *\d+ +(-?\d+) ", table, re.MULTILINE)
    assert not re.search(r"\b(src|href)=|url\(|@import", page.read_text())

    page.write_text(page.read_text() + VISIT)
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr", "--window-size=1280,900"]
    command = [BROWSER, *options, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom", page.as_uri()]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert "CONSOLE" not in done.stderr
    shown = done.stdout.split("<script>")[0]

    def part(name, end):
        return shown.split(f'id="{name}"')[1].split(end)[0]

    rows = [re.findall("<td>(.*?)</td>", row) for row in part("rows", "</tbody>").split("<tr")[1:]]
    assert [row[1].replace(",", "") for row in rows] == cycles
    assert any(ODD_NAME in html.unescape(row[-1]) for row in rows) and '<b id="markup">' not in shown
    assert part("rows", "</tbody>").count("hidden") == sum("Softmax" not in row[-1] for row in rows) > 0
    assert part("regions", "</g>").count("<rect") == len(cycles) > 2
    assert "FIFO pages" in part("l1", "</g>") and "the result of node" in part("l1", "</g>")
    assert part("noc", "</g>").count("<rect") == 2 * len(cycles)
    assert part("roofline", "</svg>").count("<circle") >= 2
    assert part("grid", "</section>").count("<rect") == 3 * workers
    assert "Region 2 on the grid" in shown and not re.search("NaN|undefined|Infinity", shown)
