// A host, as its ranks see it.
#pragma once

#include <cstdint>
#include <vector>

#include "hear/sim/host/host_node.hpp"
#include "host/nic.hpp"
#include "host/rank.hpp"
#include "host/result_log.hpp"

namespace hear::sim {

class Host final : public Node {
 public:
  Host(const Job& own_job, std::uint32_t host);

  bool finished() const override;
  Report report() const override;

  // Sends a group that is ready now over a NIC or the scale-up fabric, or copies it to a rank of
  // this host. Returns when its packets have left.
  Ready send(Rank& sender, Packets packets);

  // A core's work on a packet group, whose bytes also cross the memory that all ranks share.
  Ready work(Resource& core, const Ready& ready, Load load, double rate);
  Nic& nic(Port port) { return nics_[port]; }
  Resource& memory() { return memory_; }

  const Job& job;
  ResultLog result_log;

 private:
  void receive(Port port, Packets packets) override;
  void hand_over(Port port, Packets packets);
  Ready copy(Rank& sender, Packets packets);
  void send_background(Port port);
  void conclude() override;

  std::vector<Nic> nics_;
  std::vector<Rank> ranks_;  // by local rank
  Resource memory_{Cause::host};
  std::uint32_t finished_ranks_ = 0;  // the ranks before this index have all finished
  float reported_progress_ = 0;
};

}  // namespace hear::sim
