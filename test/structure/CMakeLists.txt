tilewright_python_test(folders -m pytest -q test_folders.py)
