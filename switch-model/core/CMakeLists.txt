# The switches and what they need. Of host-lib it links only the lane operations, so no switch can
# reach a key.
add_library(
  hear_switch STATIC
  src/config/config.cpp src/config/first_release.cpp src/config/spec.cpp
  src/topology/fat_tree.cpp src/topology/reduction_tree.cpp src/topology/topology.cpp
  src/plan/coverage.cpp src/plan/packet_layout.cpp src/plan/tree_plan.cpp
  src/node/node.cpp src/node/report.cpp
  src/switch/switch_node.cpp)
target_include_directories(hear_switch PUBLIC include PRIVATE src)
target_link_libraries(hear_switch PUBLIC hear_lanes PRIVATE nlohmann_json::nlohmann_json)

add_library(
  hear_sim STATIC
  src/topology/placement.cpp
  src/program/deadlock.cpp src/program/programs.cpp src/program/scoreboard.cpp
  src/program/step_list.cpp src/program/trace.cpp src/program/transformer.cpp
  src/program/workload.cpp
  src/check/checker.cpp src/check/inputs.cpp
  src/plan/call_plan.cpp src/plan/estimate.cpp src/plan/hierarchy.cpp src/plan/host_plan.cpp
  src/plan/message_routes.cpp src/plan/method.cpp src/plan/outliner.cpp src/plan/pattern.cpp
  src/plan/payload.cpp src/plan/planner.cpp src/plan/protocol.cpp src/plan/shortening.cpp
  src/host/call.cpp src/host/call_data.cpp src/host/host.cpp src/host/host_exchange.cpp
  src/host/known_cost_call.cpp src/host/nic.cpp src/host/phase.cpp src/host/phase_data.cpp
  src/host/range_data.cpp src/host/range_exchange.cpp src/host/rank.cpp src/host/result_log.cpp
  src/host/tree_exchange.cpp
  src/run/description.cpp src/run/footprint.cpp src/run/independence.cpp src/run/live_run.cpp
  src/run/model.cpp src/run/nodes.cpp src/run/trials.cpp)
hear_precompile_standard_headers(hear_sim)
target_include_directories(hear_sim PRIVATE src)
target_link_libraries(hear_sim PUBLIC hear_switch hear_host PRIVATE nlohmann_json::nlohmann_json)

if(HEAR_TESTS)
  add_library(hear_sim_testing STATIC tests/specs.cpp)
  target_include_directories(hear_sim_testing PUBLIC tests)
  target_link_libraries(hear_sim_testing PUBLIC hear_switch PRIVATE nlohmann_json::nlohmann_json)
endif()
hear_test(switch_test SOURCES tests/switch_test.cpp LIBRARIES hear_sim_testing)
hear_test(sim_test SOURCES tests/tree_test.cpp tests/host_algorithms_test.cpp tests/library_test.cpp
          tests/machines_test.cpp tests/rounds_test.cpp tests/faults_test.cpp
          tests/workload_test.cpp tests/collectives_test.cpp tests/servers_test.cpp
          tests/programs_test.cpp tests/random_test.cpp tests/spec_test.cpp tests/trace_test.cpp
          LIBRARIES hear_sim hear_sim_testing)
