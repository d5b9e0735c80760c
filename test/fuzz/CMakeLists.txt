include(Sanitizers)

tilewright_sanitized(fuzzed_files LIBRARIES tilewright_binary tilewright_target tilewright_tensor OPTIONS -O1 -fsanitize=fuzzer-no-link)
tilewright_sanitized(fuzzed_importer LIBRARIES tilewright_onnx OPTIONS -fsanitize=fuzzer-no-link -fno-sanitize=vptr)
target_precompile_headers(fuzzed_importer PRIVATE ${PROJECT_SOURCE_DIR}/cmake/Precompiled.h)

# Every build compiles the fuzzers, which keeps them from rotting, but only one that names them links them.
tilewright_library(binary_fuzzer SOURCES BinaryFuzzer.cpp LINKS tilewright_binary)
tilewright_library(tensor_fuzzer SOURCES TensorFuzzer.cpp LINKS tilewright_tensor)
tilewright_compiler_library(onnx_fuzzer SOURCES OnnxFuzzer.cpp OnnxMutator.cpp LINKS tilewright_onnx onnx_proto)

function(add_fuzzer reader instrumented)
  add_executable(fuzz_${reader} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${reader}_fuzzer>)
  target_link_libraries(fuzz_${reader} PRIVATE ${instrumented} ${reader}_fuzzer)
  target_link_options(fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endfunction()
add_fuzzer(binary fuzzed_files)
add_fuzzer(tensor fuzzed_files)
add_fuzzer(onnx fuzzed_importer)
