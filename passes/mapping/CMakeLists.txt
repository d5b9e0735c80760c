tilewright_compiler_library(
  tilewright_mapping
  SOURCES Barriers.cpp Blocking.cpp ChannelsLast.cpp ChooseBlocking.cpp CodeRoom.cpp Costs.cpp Deal.cpp DeepSums.cpp
          Epilogue.cpp Exchanges.cpp Fuse.cpp Geometry.cpp Halo.cpp LayoutChooser.cpp LegalizeLayout.cpp LoneRows.cpp
          MemoryMap.cpp Normalization.cpp PlaceTensors.cpp PlanMemory.cpp Prefetches.cpp ReadProbe.cpp Relay.cpp
          RowChains.cpp Shard.cpp SharedFactors.cpp Sharing.cpp Slabs.cpp StageOperands.cpp StoredViews.cpp TileAccess.cpp
          Traffic.cpp Transposes.cpp Unfuse.cpp WeightRoom.cpp Windows.cpp Work.cpp AddNorms.cpp
  LINKS tilewright_front tilewright_tt tilewright_tensor)
add_dependencies(tilewright_mapping tilewright_mapping_generated)
