# The network. It links the lane operations alone, so no switch can reach a key.
add_library(hear_switch STATIC src/spec.cpp src/config.cpp src/topology.cpp src/coverage.cpp
                               src/packet_layout.cpp src/fabric.cpp src/node.cpp src/record.cpp
                               src/switch_node.cpp src/host_plan.cpp)
target_include_directories(hear_switch PUBLIC include)
target_link_libraries(hear_switch PUBLIC hear_lanes)

add_library(hear_sim STATIC src/model.cpp src/inputs.cpp src/checker.cpp src/rank_data.cpp
                            src/host_node.cpp src/tree_exchange.cpp src/host_exchange.cpp
                            src/footprint.cpp)
target_link_libraries(hear_sim PUBLIC hear_switch hear_host)

if(HEAR_TESTS)
  add_library(hear_sim_testing INTERFACE)
  target_include_directories(hear_sim_testing INTERFACE tests)
  target_link_libraries(hear_sim_testing INTERFACE hear_sim)
endif()
hear_test(switch_test SOURCES tests/switch_test.cpp LIBRARIES hear_switch)
hear_test(sim_test SOURCES tests/tree_test.cpp tests/host_algorithms_test.cpp
          LIBRARIES hear_sim_testing)
