find_package(nlohmann_json 3.9 QUIET)
if(NOT nlohmann_json_FOUND AND HEAR_PYTHON)
  message(FATAL_ERROR "The simulator needs nlohmann/json (on Debian: apt-get install "
                      "nlohmann-json3-dev).")
elseif(NOT nlohmann_json_FOUND)
  message(STATUS "nlohmann/json was not found, so the simulator is left out")
  return()
endif()

add_subdirectory(core)
add_subdirectory(simgrid)
add_subdirectory(sst)
