# A project of its own, built against an installed hearsim.
cmake_minimum_required(VERSION 3.16)
project(allreduce LANGUAGES C)

find_package(hearsim 0.1 REQUIRED)
add_executable(allreduce allreduce.c)
set_target_properties(allreduce PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(allreduce PRIVATE hearsim::hearsim)
