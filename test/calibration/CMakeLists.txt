add_executable(calibration Main.cpp TileRows.cpp TransferRows.cpp Transfers.cpp ../coprocessor/Program.cpp)
target_link_libraries(calibration PRIVATE tilewright_options simulator_bench absl::strings fmt::fmt)
target_compile_options(calibration PRIVATE -O0)
add_test(NAME calibration COMMAND calibration)
