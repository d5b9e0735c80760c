#pragma once

#include "simulator/Network.h"

namespace tilewright::simulator {

/// A NoC without timing. A request is served and answered at once, unless another host thread has its receiver; then
/// it goes there by mail. Either way a receiver gets one sender's requests in order.
class InstantNetwork final : public Network {
public:
  using Network::Network;

  void send(const Request &request) override;
};

} // namespace tilewright::simulator
