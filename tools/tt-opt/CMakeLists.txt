tilewright_compiler_library(tilewright_opt SOURCES Main.cpp LINKS tilewright_command_line tilewright_dialects)
tilewright_tool(tt-opt MAIN optMain LIBRARY tilewright_opt)
# Plugins find the dialects' functions in the program.
target_link_options(tt-opt PRIVATE LINKER:--export-dynamic)
