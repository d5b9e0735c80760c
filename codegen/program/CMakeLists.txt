tilewright_compiler_library(
  tilewright_program
  SOURCES Compile.cpp Link.cpp LiveRanges.cpp LowerToCalls.cpp LowerToLlvm.cpp Meetings.cpp Pairs.cpp Pipeline.cpp Regions.cpp
          Rounds.cpp SplitThreads.cpp Threads.cpp
  LINKS tilewright_binary tilewright_check tilewright_device_bitcode tilewright_device_object tilewright_tensix
        tilewright_vector lldCommon lldELF)
add_dependencies(tilewright_program tilewright_program_generated)
