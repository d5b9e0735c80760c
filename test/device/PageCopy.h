#pragma once

#include <fmt/core.h>

namespace tilewright::test {

/// The end of a round of a shared FIFO `%f`: each worker writes the tile at `%offset` of its page, through the FIFO
/// `%out`, to its own place in that `output`.
inline std::string pageCopyTo(int output) {
  return fmt::format(R"(%full = tensix.front %f
        %tile = arith.addi %full, %offset : i32
        %t = arith.addi %round, %worker : i32
        tensix.acquire_dst
        tensix.load i32 plain %tile into 0
        tensix.pop %f
        tensix.commit_dst
        %free = tensix.reserve %out
        tensix.pack i32 0 into %free
        tensix.push %out
        tensix.release_dst
        %result = tensix.front %out
        tensix.write %result, dram i32 %out{}[%t] offset %c0 bytes %c4096
        tensix.pop %out)",
                     output);
}

} // namespace tilewright::test
