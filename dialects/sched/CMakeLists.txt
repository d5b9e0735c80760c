tilewright_compiler_library(
  tilewright_sched SOURCES Alignment.cpp Dialect.cpp Hazards.cpp LoopNest.cpp Multicasts.cpp Reach.cpp Reductions.cpp Sharing.cpp
                           VerifyOps.cpp VerifyProgram.cpp
  LINKS tilewright_tt)
add_dependencies(tilewright_sched tilewright_sched_generated)
