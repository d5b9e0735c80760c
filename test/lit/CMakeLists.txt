add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${CMAKE_CURRENT_SOURCE_DIR} -Dbuild=${PROJECT_BINARY_DIR}
                          -Dllvm=${LLVM_TOOLS_BINARY_DIR})
