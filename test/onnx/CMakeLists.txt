tilewright_python_test(onnx_test -m pytest -q .)
tilewright_python_test(operator_table ${PROJECT_SOURCE_DIR}/docs/operators.py --check)
