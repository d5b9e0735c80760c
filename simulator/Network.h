#pragma once

#include "simulator/Fabric.h"
#include "simulator/Request.h"

#include <deque>
#include <vector>

namespace tilewright::simulator {

/// Payload bytes of the requests that Tensix tiles have issued.
struct NetworkTraffic {
  uint64_t bytes = 0;
  uint64_t dramBytes = 0;
  /// Of any sender.
  uint64_t refusedMulticasts = 0;
};

/// One of the two NoCs. It turns requests into packets for its fabric, and acts on them where they arrive.
class Network {
public:
  Network(uint32_t index, const Grid &grid, EventQueue &events)
      : index_(index), grid_(grid), events_(events), fabric_(index, events) {}

  uint32_t index() const { return index_; }
  const Grid &grid() const { return grid_; }
  NetworkTraffic traffic() const { return {traffic_.bytes, traffic_.dramBytes, fabric_.refusals()}; }

  /// From now on multicasts may meet and wait, and the writes of one channel land in order, as they mostly do on
  /// silicon.
  void tolerateRaces() { isTolerant_ = true; }
  bool isTolerant() const { return isTolerant_; }

  /// Starts a request now. Its sender's interface is told when the slot is free again.
  void send(const Request &request);

private:
  /// A request and all that follows from it. Its packet carries the request, and then a read's answer.
  struct Transfer final : Fabric::Packet {
    bool reaches(Coordinate at) const override;
    void started() override;
    void departed(Time time) override;
    Time waitForMemory(Coordinate at, bool enters, uint32_t first, uint32_t flits) override;
    Fabric::Pace arriving() override;
    void arrived(Coordinate at, Time time) override;
    void finished() override { network->drop(*this); }

    Network *network = nullptr;
    Request request;
    std::vector<uint8_t> payload;
    /// When the remote memory has done its part.
    Service service;
    bool landsInOrder = false;
    /// The packet, and the steps to come.
    uint32_t users = 0;
  };

  /// What happens at a tile when its time comes.
  struct Step final : Event {
    enum class Kind : uint8_t { ReadSource, DeliverHalf, DeliverRequest, Acknowledge, DeliverAnswer };

    void fire() override;

    Transfer *transfer = nullptr;
    Kind kind = Kind::ReadSource;
    Coordinate at;
    /// An atomic's answer, or the halves that a write delivers.
    uint32_t word = 0;
  };

  /// An interface writes the lower and the upper halves of L1's 32-byte lines apart. These have a bit for each.
  static constexpr uint32_t kLowerHalves = 1, kUpperHalves = 2, kBothHalves = 3;

  /// One half of a write, which jitter holds up in its receiver's interface.
  struct LateWrite {
    Coordinate at;
    uint32_t channel, half;
    uint64_t begin, end;
    Time time;
  };

  template <typename Item>
  class Pool {
  public:
    Item &take() {
      if (free_.empty())
        return items_.emplace_back();
      Item &item = *free_.back();
      free_.pop_back();
      return item;
    }
    void give(Item &item) { free_.push_back(&item); }

  private:
    std::deque<Item> items_;
    std::vector<Item *> free_;
  };

  void plan(Transfer &transfer, Step::Kind kind, Coordinate at, Time time, uint32_t word = 0);
  void drop(Transfer &transfer);

  void account(const Request &request);
  void markL1(const Request &request);
  static uint32_t halvesOf(uint64_t begin, uint64_t end);
  Time landingTime(const Transfer &transfer, Coordinate at, uint32_t half, Time time);
  void planLanding(Transfer &transfer, Coordinate at, Time time);
  void take(const Step &step);
  void readSource(Transfer &transfer) const;
  void write(const Transfer &transfer, Coordinate at, uint32_t halves) const;
  void deliverRequest(Transfer &transfer, Coordinate at, uint32_t halves);
  void sendData(Transfer &transfer, Coordinate from);
  void deliverAnswer(const Request &request, uint32_t atomicAnswer) const;

  uint32_t index_;
  const Grid &grid_;
  EventQueue &events_;
  Fabric fabric_;
  NetworkTraffic traffic_;
  bool isTolerant_ = false;
  /// Whose last request was linked to the next.
  std::array<std::array<bool, wormhole::kNocWidth>, wormhole::kNocHeight> linked_{};
  std::vector<LateWrite> lateWrites_;
  Pool<Transfer> transfers_;
  Pool<Step> steps_;
};

} // namespace tilewright::simulator
