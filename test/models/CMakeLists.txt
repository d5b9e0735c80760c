foreach(suite checks exported_forms limits meshes functions mlir_input programs random_programs state tensor_files vector_paths)
  tilewright_python_test(${suite} -m pytest -q test_${suite}.py)
endforeach()
