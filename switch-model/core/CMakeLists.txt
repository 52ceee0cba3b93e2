# The network. It links the lane operations alone, so no switch can reach a key.
add_library(
  hear_switch STATIC
  src/config.cpp src/coverage.cpp src/deadlock.cpp src/fabric.cpp src/fat_tree.cpp
  src/host_plan.cpp src/node.cpp src/packet_layout.cpp src/pattern.cpp src/placement.cpp
  src/record.cpp src/reduction_tree.cpp src/spec.cpp src/switch_node.cpp src/topology.cpp
  src/tree_plan.cpp src/workload.cpp)
target_include_directories(hear_switch PUBLIC include)
target_link_libraries(hear_switch PUBLIC hear_lanes)

add_library(
  hear_sim STATIC
  src/checker.cpp src/estimate.cpp src/footprint.cpp src/host_exchange.cpp src/host_lanes.cpp
  src/host_node.cpp src/inputs.cpp src/ledger.cpp src/model.cpp src/nic.cpp src/rank.cpp
  src/rank_data.cpp src/tree_exchange.cpp)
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
