tilewright_python_test(reference ${PROJECT_SOURCE_DIR}/docs/generate.py --check --llvm=${LLVM_INSTALL_PREFIX})
tilewright_python_test(docs -m pytest -q test_docs.py)
