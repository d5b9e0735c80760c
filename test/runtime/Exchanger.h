#pragma once

// Binaries for ExchangerFirmware.cpp, and what they should compute.

#include "test/runtime/ExchangerProtocol.h"
#include "tilewright/binary/Binary.h"

#include <random>

namespace tilewright::exchanger {

/// One tensor's tiles, the same number on each chip.
Binding tilesOnEachChip(std::string name, const Mesh &mesh, int64_t tiles, TileFormat format);

/// Whole numbers that every format holds exactly.
Tensor randomTensor(const Binding &binding, uint32_t seed);

/// Blocks of consecutive tiles, end to end in DRAM.
BlockLayout consecutive(Argument tensor, uint32_t tiles);
ExchangeJob allGather(MeshAxes group, uint32_t tiles, TileFormat format);

Binary makeBinary(const Target &target, std::span<const ExchangeJob> jobs, const Binding &input, const Binding &output);

/// `output` after the jobs, for bindings from tilesOnEachChip.
Tensor expectedOutput(const Mesh &mesh, std::span<const ExchangeJob> jobs, const Tensor &input, Tensor output);

} // namespace tilewright::exchanger
