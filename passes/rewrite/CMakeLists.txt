tilewright_compiler_library(
  tilewright_rewrite
  SOURCES ChannelsLast.cpp Choices.cpp Concatenations.cpp Convolution.cpp DeepSums.cpp Domains.cpp Fuse.cpp
          Normalization.cpp OnlineSoftmax.cpp Pools.cpp SelectedGathers.cpp SelectingProducts.cpp SharedOperands.cpp
          Shuffles.cpp Slabs.cpp StoredViews.cpp Unfuse.cpp Windows.cpp ZeroColumns.cpp
  LINKS tilewright_cost tilewright_front)
add_dependencies(tilewright_rewrite tilewright_rewrite_generated)
