#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

namespace tilewright::simulator {

/// A NaN as fp32, bf16 and fp16, and an address that no memory has.
inline constexpr uint32_t kGarbage = 0x7FC17FC1;

inline uint32_t loadWord(const uint8_t *from) {
  uint32_t word = 0;
  std::memcpy(&word, from, sizeof word);
  return word;
}

inline void storeWord(uint8_t *to, uint32_t word) { std::memcpy(to, &word, sizeof word); }

/// `address` is that of the first byte, which decides where in kGarbage it starts.
void fillWithGarbage(std::span<uint8_t> bytes, uint64_t address = 0);

/// Zeroed, page-aligned memory that costs nothing until it is touched.
class Pages {
public:
  explicit Pages(size_t size);
  Pages(const Pages &) = delete;
  ~Pages();

  uint8_t *data() const { return bytes_.data(); }
  std::span<uint8_t> bytes() const { return bytes_; }

private:
  std::span<uint8_t> bytes_;
};

/// A tile's L1, with a mark on each 16 bytes that tells who else has an interest in them.
class L1 {
public:
  using Mark = uint16_t;
  /// A core has slept on a word here.
  static constexpr Mark kPolled = 1;
  // Counts of the NoC transfers that have yet to write these bytes, and to read them.
  static constexpr Mark kIncoming = 1 << 1, kIncomingMask = 0x00FE;
  static constexpr Mark kOutgoing = 1 << 8, kOutgoingMask = 0xFF00;
  static constexpr uint32_t kGranule = 16;

  explicit L1(uint32_t size);

  uint32_t size() const { return size_; }
  /// One more word follows the end, for an instruction fetch that runs off it.
  uint8_t *data() const { return pages_.data(); }
  std::span<uint8_t> bytes() const { return {data(), size_}; }
  Mark *marks() const { return reinterpret_cast<Mark *>(data() + size_ + kGranule); }

  /// Transfers up to this size are taken for flags, which are meant to be polled while they travel.
  void setLargestFlag(uint32_t bytes) { largestFlag_ = bytes; }

  /// `direction` is kIncoming or kOutgoing.
  void beginTransfer(Mark direction, uint32_t address, uint32_t bytes) { add(direction, address, bytes); }
  void endTransfer(Mark direction, uint32_t address, uint32_t bytes) { add(-direction, address, bytes); }

  /// Fails if none of the range has landed. Less is no fault, as block readers take more than they use.
  void checkRead(const char *reader, uint32_t address, uint32_t bytes) const;
  /// Fails if a transfer has yet to read or write any of the range.
  void checkWrite(const char *writer, uint32_t address, uint32_t bytes) const;

private:
  void add(Mark change, uint32_t address, uint32_t bytes);

  uint32_t size_, largestFlag_ = 32;
  Pages pages_;
};

} // namespace tilewright::simulator
