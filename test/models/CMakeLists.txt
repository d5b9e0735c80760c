foreach(suite functions programs random_programs)
  tilewright_python_test(${suite} -m pytest -q test_${suite}.py)
endforeach()
