# ruff: noqa: F821
"""lit's configuration. CTest passes the folders as parameters."""

import os

import lit.formats

config.name = "Tilewright"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = os.path.dirname(__file__)
config.test_exec_root = os.path.join(lit_config.params["build"], "test", "lit")
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(lit_config.params["build"], "bin"), lit_config.params["llvm"], os.environ["PATH"]]
)

if ttsim := os.environ.get("TTSIM_LIB"):
    config.available_features.add("ttsim")
    config.substitutions.append(("%ttsim", f'"ttsim:{os.path.abspath(ttsim)}"'))

# A Python with NumPy, ONNX and ONNX Runtime.
if python := lit_config.params.get("python"):
    config.available_features.add("python")
    config.substitutions.append(("%python", f'"{python}"'))
