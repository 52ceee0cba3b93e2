# The network. It links the lane operations alone, so no switch can reach a key.
add_library(
  hear_switch STATIC
  src/config/config.cpp src/plan/coverage.cpp src/program/deadlock.cpp src/plan/fabric.cpp src/topology/fat_tree.cpp
  src/plan/host_plan.cpp src/node/node.cpp src/plan/packet_layout.cpp src/plan/pattern.cpp src/topology/placement.cpp
  src/node/record.cpp src/topology/reduction_tree.cpp src/config/spec.cpp src/switch/switch_node.cpp src/topology/topology.cpp
  src/plan/tree_plan.cpp src/program/workload.cpp)
target_include_directories(hear_switch PUBLIC include PRIVATE src)
target_link_libraries(hear_switch PUBLIC hear_lanes)

add_library(
  hear_sim STATIC
  src/check/checker.cpp src/plan/estimate.cpp src/run/footprint.cpp src/host/host_exchange.cpp src/host/host_lanes.cpp
  src/host/host_node.cpp src/check/inputs.cpp src/host/ledger.cpp src/run/model.cpp src/host/nic.cpp src/host/rank.cpp
  src/host/rank_data.cpp src/host/tree_exchange.cpp)
target_include_directories(hear_sim PRIVATE src)
target_link_libraries(hear_sim PUBLIC hear_switch hear_host)

if(HEAR_TESTS)
  add_library(hear_sim_testing INTERFACE)
  target_include_directories(hear_sim_testing INTERFACE tests)
  target_link_libraries(hear_sim_testing INTERFACE hear_sim)
endif()
hear_test(switch_test SOURCES tests/switch_test.cpp LIBRARIES hear_switch)
hear_test(sim_test SOURCES tests/tree_test.cpp tests/host_algorithms_test.cpp
          tests/machines_test.cpp tests/rounds_test.cpp tests/trouble_test.cpp
          tests/workload_test.cpp LIBRARIES hear_sim_testing)
