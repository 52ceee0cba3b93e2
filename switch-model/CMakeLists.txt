add_subdirectory(core)
add_subdirectory(simgrid)
add_subdirectory(sst)
