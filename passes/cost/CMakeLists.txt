tilewright_compiler_library(
  tilewright_cost
  SOURCES Assembly.cpp ContractionPrice.cpp Estimates.cpp Price.cpp ProductCycles.cpp Routes.cpp Timeline.cpp
          Traffic.cpp UnitPrices.cpp VectorMeter.cpp VectorPrice.cpp Workload.cpp
  LINKS tilewright_sched tilewright_tensix tilewright_vector)
