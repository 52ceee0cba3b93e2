// This program links the switch and the lane operations, and no code that can hold a key.
#include <gtest/gtest.h>

#include <set>

#include "hear/sim/switch/switch_node.hpp"

namespace hear::sim {
namespace {

Spec spec_of(std::uint32_t hosts, const char* topology, const char* order = "port") {
  return Spec({{"network.topology", topology},
               {"network.hosts", std::to_string(hosts)},
               {"network.radix", "6"},
               {"network.rate", "1e9"},
               {"network.packet_bytes", "4"},
               {"switch.memory_bytes", "4"},
               {"switch.order", order},
               {"allreduce.count", "1"}});
}

// What a star's switch makes of 1e20, -1e20 and 1 on ports 0 to 2, arriving in reverse.
float reduce_in_reverse(const char* order) {
  const Plane plane{.lane_op = LaneOp::native, .lane_bits = 32, .dtype = Dtype::float32};
  const Fabric fabric(spec_of(3, "star", order),
                      [&](auto&&...) { return std::vector{Round({plane}, 4)}; });
  const auto node = make_switch(fabric, 3);
  const float values[] = {1e20F, -1e20F, 1};
  Outbox out;
  for (Port port = 3; port-- > 0;) {
    auto data = std::make_shared<Bytes>(4);
    hfp::store(data->data(), 0, values[port]);
    node->deliver(
        port, {{.direction = Direction::up, .place = port, .packets = {0, 1}, .payload = {4, 4, 4}},
               data});
    node->advance(10 - port, out);
  }
  EXPECT_EQ(out.sends.size(), 3);
  return hfp::load<float>(out.sends.at(0).train.data->data());
}

TEST(Switch, CombinesInPortOrderUnlessAskedOtherwise) {
  EXPECT_EQ(reduce_in_reverse("port"), 1);
  EXPECT_EQ(reduce_in_reverse("arrival"), 0);
}

TEST(Topology, RoutesEveryPairWithinTheRadix) {
  for (std::uint32_t hosts = 1; hosts <= 54; ++hosts) {
    const Topology topology(Config(spec_of(hosts, "fat-tree")).network, true);
    const std::uint32_t height = hosts <= 3 ? 1 : hosts <= 18 ? 2 : 3;
    for (NodeId id = 0; id < topology.nodes(); ++id) {
      ASSERT_LE(topology.peers(id).size(), id < hosts ? 1 : 6);
    }
    for (std::uint32_t pair = 0; pair < hosts * hosts; ++pair) {
      NodeId at = topology.peers(pair / hosts)[0].node;
      std::uint32_t switches = 0;
      for (; at >= hosts && switches < 6; ++switches) {
        at = topology.peers(at).at(topology.route(at, pair % hosts)).node;
      }
      ASSERT_EQ(at, pair % hosts);
      ASSERT_LT(switches, 2 * height);
    }
  }
  EXPECT_THROW(Topology(Config(spec_of(55, "fat-tree")).network, false), Error);
}

TEST(Topology, ADragonflyKeepsItsRadixAndHasADiameterOfThree) {
  // Radix 6 gives each switch a host, two neighbours in its group and a global link.
  for (std::uint32_t hosts = 1; hosts <= 12; ++hosts) {
    const Topology topology(Config(spec_of(hosts, "dragonfly")).network, true);
    for (NodeId id = 0; id < topology.nodes(); ++id) ASSERT_LE(topology.peers(id).size(), 4);
    for (std::uint32_t pair = 0; pair < hosts * hosts; ++pair) {
      NodeId at = topology.peers(pair / hosts)[0].node;
      for (int switches = 0; switches < 4 && at >= hosts; ++switches) {
        at = topology.peers(at).at(topology.route(at, pair % hosts)).node;
      }
      ASSERT_EQ(at, pair % hosts);
    }
  }
  EXPECT_THROW(Topology(Config(spec_of(13, "dragonfly")).network, false), Error);
}

TEST(PacketLayout, CutsBetweenGranulesAndLosesNoByte) {
  const Round round({{LaneOp::add, 34}, {LaneOp::bit_xor, 64, 3}}, 4);
  for (const std::uint64_t packet_bytes : {34, 35, 100, 226, 227, 1000}) {
    for (const std::uint64_t count : {1, 8, 9, 500}) {
      const PacketLayout layout(round, count, packet_bytes);
      EXPECT_LE(layout.largest_packet_bytes(), packet_bytes);
      EXPECT_EQ(layout.payload({0, layout.packets()}).total, round.bytes(count));
      EXPECT_EQ(layout.values({0, layout.packets()}, 4).total, 4 * count);
    }
  }
  EXPECT_THROW(PacketLayout(round, 8, 33), Error);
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
}  // namespace hear::sim
