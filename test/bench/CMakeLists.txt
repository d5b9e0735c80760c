tilewright_python_test(bench -m pytest -q test_bench.py test_drawn.py)
