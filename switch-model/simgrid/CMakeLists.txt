find_path(SIMGRID_INCLUDE_DIR simgrid/s4u.hpp)
find_library(SIMGRID_LIBRARY simgrid)
if(NOT SIMGRID_INCLUDE_DIR OR NOT SIMGRID_LIBRARY)
  message(STATUS "SimGrid was not found, so its engine is left out")
  return()
endif()

add_library(hear_simgrid STATIC src/engine.cpp)
target_include_directories(hear_simgrid PUBLIC src)
target_include_directories(hear_simgrid SYSTEM PUBLIC ${SIMGRID_INCLUDE_DIR})
target_link_libraries(hear_simgrid PUBLIC hear_sim ${SIMGRID_LIBRARY})

add_executable(hearsim-simgrid src/main.cpp)
target_link_libraries(hearsim-simgrid PRIVATE hear_simgrid)
set_target_properties(hearsim-simgrid PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS hearsim-simgrid DESTINATION hearsim/libexec COMPONENT python EXCLUDE_FROM_ALL)

hear_test(simgrid_test SOURCES tests/engine_test.cpp LIBRARIES hear_simgrid hear_sim_testing)

add_subdirectory(smpi)
