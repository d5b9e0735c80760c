add_executable(fit-prices FitPrices.cpp)
target_link_libraries(fit-prices PRIVATE tilewright_dialects fmt::fmt)
target_precompile_headers(fit-prices REUSE_FROM tilewright_precompiled)
target_compile_options(fit-prices PRIVATE -O1)
