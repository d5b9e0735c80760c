tilewright_library(tilewright_objdump SOURCES Disassembler.cpp Main.cpp
                   LINKS tilewright_binary tilewright_chip tilewright_command_line)
target_compile_options(tilewright_objdump PRIVATE -O1)
tilewright_tool(tt-objdump MAIN objdumpMain LIBRARY tilewright_objdump)
