// Partitioned communication, as sealed messages. Functions throw a Refusal for whatever goes to the
// error handler.
//
// Partitions that become ready together are announced by a short message, which says where their
// bytes belong and under which tag they follow. So the two sides may divide the buffer differently.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>

#include "message/point_to_point.hpp"
#include "runtime/requests.hpp"

namespace hear::shim {

// One side's checked arguments.
struct Partitioning {
  // `given.count` is the count of one partition. The nth partitioned send to a peer with a tag
  // matches the peer's nth partitioned receive, so each construction takes the next such number.
  Partitioning(const std::shared_ptr<Context>& context, Direction direction, int partition_count,
               MessageArguments given);

  int partitions;
  Side side;
  std::size_t partition_bytes;
  Address announcements;
};

class PartitionedSend final : public Persistent {
 public:
  explicit PartitionedSend(Partitioning partitioning) : partitioning_(std::move(partitioning)) {}

  OperationPtr start() override;
  // Threads may call these at once. They send nothing if a partition does not exist.
  void send_range(int first, int last);
  void send_list(std::span<const int> partitions);

 private:
  struct Round;

  void check_partition(int partition) const;
  void claim(int partition);

  const Partitioning partitioning_;
  std::shared_ptr<Round> round_;  // since the last start
};

class PartitionedReceive final : public Persistent {
 public:
  explicit PartitionedReceive(Partitioning partitioning) : partitioning_(std::move(partitioning)) {}

  OperationPtr start() override;
  // Looks once. A partition that failed authentication has not arrived, and throws its error.
  bool has_arrived(int partition) const;

 private:
  struct Round;

  const Partitioning partitioning_;
  std::shared_ptr<Round> round_;  // since the last start
};

}  // namespace hear::shim
