tilewright_compiler_library(tilewright_driver SOURCES Checkpoint.cpp Configure.cpp Driver.cpp Probe.cpp Tune.cpp
                            LINKS tilewright_pipeline)
