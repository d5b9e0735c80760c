tilewright_python_test(onnx_test -m pytest -q .)
