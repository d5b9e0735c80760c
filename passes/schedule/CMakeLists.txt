tilewright_compiler_library(
  tilewright_schedule
  SOURCES Allocate.cpp Apply.cpp Beam.cpp Blockings.cpp Budget.cpp Candidate.cpp Catalog.cpp CodeReserve.cpp
          Conditions.cpp Emit.cpp Graph.cpp LoneRows.cpp Meetings.cpp MemoryMap.cpp Passes.cpp PlaceCopies.cpp
          Positions.cpp Ranges.cpp Rewrites.cpp
          Scheduler.cpp Shardings.cpp Synchronize.cpp Ways.cpp
  LINKS tilewright_tiling)
add_dependencies(tilewright_schedule tilewright_schedule_generated)
# libstdc++ 12's stable_sort calls a function that it has itself deprecated.
target_compile_options(tilewright_schedule PRIVATE -Wno-deprecated-declarations)
