foreach(suite accuracy checks convolutions erratum fidelity
             exported_forms functions limits mapping meshes mlir_input products programs
              random_programs reductions report state tensor_files tools vector_paths)
  tilewright_python_test(${suite} -m pytest -q test_${suite}.py)
endforeach()
