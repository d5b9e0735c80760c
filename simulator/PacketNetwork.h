#pragma once

#include "simulator/Fabric.h"
#include "simulator/Network.h"

#include <deque>
#include <vector>

namespace tilewright::simulator {

/// A NoC with timing. It turns requests into packets for its fabric, and acts on them where they arrive.
class PacketNetwork final : public Network {
public:
  PacketNetwork(uint32_t index, const Grid &grid, EventQueue &events)
      : Network(index, grid), events_(events), fabric_(index, events) {}

  void send(const Request &request) override;
  uint64_t refusedMulticasts() const override { return fabric_.refusals(); }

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

    PacketNetwork *network = nullptr;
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

  void markL1(const Request &request);
  static uint32_t halvesOf(uint64_t begin, uint64_t end);
  Time landingTime(const Transfer &transfer, Coordinate at, uint32_t half, Time time);
  void planLanding(Transfer &transfer, Coordinate at, Time time);
  void take(const Step &step);
  static void readSource(Transfer &transfer);
  void write(const Transfer &transfer, Coordinate at, uint32_t halves) const;
  void deliverRequest(Transfer &transfer, Coordinate at, uint32_t halves);
  void sendData(Transfer &transfer, Coordinate from);
  static void deliverAnswer(const Request &request, uint32_t atomicAnswer);

  EventQueue &events_;
  Fabric fabric_;
  /// Whose last request was linked to the next.
  std::array<std::array<bool, wormhole::kNocWidth>, wormhole::kNocHeight> linked_{};
  std::vector<LateWrite> lateWrites_;
  Pool<Transfer> transfers_;
  Pool<Step> steps_;
};

} // namespace tilewright::simulator
