// This program links the switch and the lane operations, and no code that can hold a key.
#include <gtest/gtest.h>

#include <set>

#include "hear/sim/switch/switch_node.hpp"
#include "specs.hpp"

namespace hear::sim::testing {
namespace {

Config config_of(std::uint32_t hosts, const char* topology, const Values& more = {}) {
  return Config(spec_with({{"network.topology", topology},
                           {"network.hosts", std::to_string(hosts)},
                           {"network.radix", "6"}},
                          more));
}

// What a star's switch makes of 1e20, -1e20 and 1 on ports 0 to 2, arriving in reverse.
float reduce_in_reverse(const char* order) {
  Fabric fabric(config_of(3, "star", {{"switch.order", order}}));
  fabric.topology = std::make_shared<Topology>(fabric.config, true);
  TreeLoad load;
  const ReductionTree tree(*fabric.topology, {{0, 0}, {1, 0}, {2, 0}}, load);
  const Round round({{.lane_op = LaneOp::native, .lane_bits = 32, .dtype = Dtype::float32}}, 4);
  fabric.add({fabric.config, tree, load, {Action::allreduce, 3, 1}, round, true})
      .carried.add({0, 1});
  const auto node = make_switch(fabric, 3);
  const float values[] = {1e20F, -1e20F, 1};
  Outbox out;
  for (Port port = 3; port-- > 0;) {
    auto data = std::make_shared<Bytes>(4);
    hfp::store(data->data(), 0, values[port]);
    Arrival arrival{
        port,
        make_packets(
            {{.direction = Direction::up, .child = port, .packets = {0, 1}, .payload = {4, 4, 4}},
             data})};
    node->advance(10 - port, {&arrival, 1}, out);
  }
  EXPECT_EQ(out.sends.size(), 3);
  return hfp::load<float>(out.sends.at(0).packets->data->data());
}

// The switches on the route between two ports, which must end at the second.
std::size_t switches_between(const Topology& topology, Address from, Address to) {
  const Endpoint* at = &topology.peer_of(from);
  std::size_t switches = 0;
  for (; at->node >= topology.hosts() && switches < 9; ++switches) {
    at = &topology.peers(at->node).at(topology.route(at->node, to));
  }
  EXPECT_EQ((Address{at->node, at->port}), to);
  return switches;
}

TEST(Switch, CombinesInPortOrderUnlessAskedOtherwise) {
  EXPECT_EQ(reduce_in_reverse("port"), 1);
  EXPECT_EQ(reduce_in_reverse("arrival"), 0);
}

TEST(Topology, RoutesEveryPairWithinTheRadix) {
  for (std::uint32_t hosts = 1; hosts <= 54; ++hosts) {
    const Topology topology(config_of(hosts, "fat-tree"), true);
    const std::uint32_t height = hosts <= 3 ? 1 : hosts <= 18 ? 2 : 3;
    for (NodeId id = 0; id < topology.nodes(); ++id) {
      ASSERT_LE(topology.peers(id).size(), id < hosts ? 1 : 6);
    }
    for (std::uint32_t pair = 0; pair < hosts * hosts; ++pair) {
      ASSERT_LT(switches_between(topology, {pair / hosts, 0}, {pair % hosts, 0}), 2 * height);
    }
  }
  EXPECT_THROW(Topology(config_of(55, "fat-tree"), false), Error);
}

TEST(Topology, ADragonflyKeepsItsRadixAndHasADiameterOfThree) {
  // Radix 6 gives each switch a host, two neighbours in its group and a global link.
  for (std::uint32_t hosts = 1; hosts <= 12; ++hosts) {
    const Topology topology(config_of(hosts, "dragonfly"), true);
    for (NodeId id = 0; id < topology.nodes(); ++id) ASSERT_LE(topology.peers(id).size(), 4);
    for (std::uint32_t pair = 0; pair < hosts * hosts; ++pair) {
      ASSERT_LE(switches_between(topology, {pair / hosts, 0}, {pair % hosts, 0}), 4);
    }
  }
  EXPECT_THROW(Topology(config_of(13, "dragonfly"), false), Error);
}

TEST(Topology, ALeafOfARailHoldsTheSameNicOfNeighbouringHosts) {
  for (std::uint32_t hosts = 1; hosts <= 12; ++hosts) {
    const Values server{{"host.ranks", "4"},
                        {"host.nics", "4"},
                        {"network.rails", "true"},
                        {"host.scale_up", "{}"}};
    const Topology topology(config_of(hosts, "fat-tree", server), true);
    for (std::uint32_t pair = 0; pair < 16 * hosts * hosts; ++pair) {
      const Address from{pair / 16 / hosts, pair / 4 % 4};
      const Address to{pair / 16 % hosts, pair % 4};
      ASSERT_EQ(switches_between(topology, from, to) == 1,
                from.port == to.port && from.host / 3 == to.host / 3);
      ASSERT_EQ(switches_between(topology, {from.host, 4 + from.port}, {from.host, 4 + to.port}),
                1);
    }
  }
}

TEST(PacketLayout, CutsBetweenGranulesAndLosesNoByte) {
  const Round round({{LaneOp::add, 34}, {LaneOp::bit_xor, 64, 3}}, 4);
  for (const std::uint64_t packet_bytes : {34, 35, 100, 226, 227, 1000}) {
    for (const std::uint64_t count : {1, 8, 9, 500}) {
      const PacketLayout layout(round, {Action::allreduce, 2, count}, packet_bytes);
      EXPECT_LE(layout.largest_packet_bytes(), packet_bytes);
      EXPECT_EQ(layout.payload({0, layout.packets()}).total, round.bytes(count));
      EXPECT_EQ(layout.values({0, layout.packets()}, 4).total, 4 * count);
    }
  }
  EXPECT_THROW(PacketLayout(round, {Action::allreduce, 2, 8}, 33), Error);
}

TEST(Coverage, SamplesDependOnTheSeedAndIncludeTheEnd) {
  std::set<std::uint64_t> firsts;
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Coverage chosen = sample(1005, 10, 4, seed);
    EXPECT_EQ(chosen.size(), 35);
    EXPECT_TRUE(chosen.touches({1004, 1005}));
    firsts.insert(chosen.ranges().front().begin);
  }
  EXPECT_GT(firsts.size(), 5);
}

}  // namespace
}  // namespace hear::sim::testing
