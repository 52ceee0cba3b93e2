// Messages as flows, for an engine that moves a live program's messages itself. For each message
// this gives the resources that it shares with others, and the time that it takes on an idle
// machine. That time equals the packet model's.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "hear/sim/topology/placement.hpp"

namespace hear::sim {

class MessageRoutes {
 public:
  // One direction of a link, the cores or engine that seal or open, or a host's memory.
  struct SharedResource {
    double rate;
    std::optional<Address> link;  // the node and port that send on it
  };
  struct Route {
    std::vector<std::uint32_t> resources;  // in the order of passing; none that is ideal
    Time fixed_ps = 0;                     // latencies and start-ups
    bool is_sealed = false;
  };

  MessageRoutes(const Config& config, const Topology& topology, const Placement& placement,
                bool seals);

  const std::vector<SharedResource>& resources() const { return resources_; }
  // The payload bytes per second of a long message. On a link, headers take the rest of the rate.
  double flow_rate(std::uint32_t resource) const;

  Route route(std::uint32_t sender, std::uint32_t receiver) const;
  // What the message takes on an idle machine, beyond its bytes at the lowest flow rate.
  double latency_ps(const Route& route, std::uint64_t message_bytes) const;
  std::uint64_t packets(const Route& route, std::uint64_t message_bytes) const;
  std::uint64_t wire_bytes(const Route& route, std::uint64_t message_bytes) const;

 private:
  // The index of the first in a run of resources with one rate. None if that rate is ideal.
  using Bank = std::optional<std::uint32_t>;
  struct CipherBanks {
    CipherCost cost;
    Bank sealing;
    Bank opening;
  };

  Bank add_bank(std::size_t count, double rate);
  CipherBanks add_ciphers(bool within_one_host);
  std::uint32_t cipher_of(const CipherCost& cost, std::uint32_t rank) const;
  void add_links(Address source, Address destination, Route& route) const;

  const Config& config_;
  const Topology& topology_;
  const Placement& placement_;
  bool seals_;
  std::vector<SharedResource> resources_;
  std::vector<std::uint32_t> first_link_;  // by node
  Bank copying_;                           // by rank
  Bank memories_;                          // by host
  CipherBanks between_hosts_;
  CipherBanks within_a_host_;
};

}  // namespace hear::sim
