add_subfolders()

tilewright_embed(tilewright_report_page Report.html reportPage)
tilewright_embed(tilewright_report_script Report.js reportScript)

add_executable(tt-exec Calls.cpp Expect.cpp Main.cpp Options.cpp Profile.cpp Report.cpp SelfTest.cpp Summary.cpp Trace.cpp)
target_link_libraries(tt-exec PRIVATE tilewright_adder tilewright_report_page tilewright_report_script
                                      tilewright_tensor_files tilewright_tool tilewright_trial nlohmann_json::nlohmann_json)
