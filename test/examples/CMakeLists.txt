tilewright_python_test(attention_argmax ${PROJECT_SOURCE_DIR}/examples/attention_argmax.py)
