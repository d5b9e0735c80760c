#pragma once

#include "simulator/Request.h"

namespace tilewright::simulator {

/// One of the two NoCs, as its interfaces see it.
class Network {
public:
  Network(uint32_t index, const Grid &grid) : index_(index), grid_(grid) {}
  Network(const Network &) = delete;
  virtual ~Network() = default;

  uint32_t index() const { return index_; }
  const Grid &grid() const { return grid_; }

  /// From now on multicasts may meet and wait, and the writes of one channel land in order, as they mostly do on
  /// silicon.
  void tolerateRaces() { isTolerant_ = true; }
  bool isTolerant() const { return isTolerant_; }

  /// Starts a request now. Its sender's interface is told when the slot is free again.
  virtual void send(const Request &request) = 0;
  virtual uint64_t refusedMulticasts() const { return 0; }

protected:
  uint32_t index_;
  const Grid &grid_;
  bool isTolerant_ = false;
};

} // namespace tilewright::simulator
