# What the C API and the Python binding share.
add_library(hear_api STATIC src/member.cpp src/messages.cpp src/public_plan.cpp src/reduction.cpp
                            src/sealed_range.cpp)
target_include_directories(hear_api PUBLIC include)
target_link_libraries(hear_api PUBLIC hear_host)

# The C API. The name libhear.so belongs to the MPI shim.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map)
add_library(hearsim SHARED src/c_keyed.cpp src/c_plans.cpp src/c_status.cpp)
add_library(hearsim::hearsim ALIAS hearsim)
target_include_directories(hearsim PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_definitions(hearsim PRIVATE HEAR_VERSION="${PROJECT_VERSION}")
target_link_libraries(hearsim PRIVATE hear_api)
target_link_options(hearsim PRIVATE LINKER:--version-script=${exports})
set_target_properties(hearsim PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${exports})
include(HearInstall)

hear_test(c_api_test SOURCES tests/c_api_test.cpp tests/allocations.cpp LIBRARIES hearsim)
