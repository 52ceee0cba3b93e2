add_library(hear_bench STATIC src/catalogue.cpp src/reduction.cpp src/scheme_loops.cpp
                              src/gcm_loops.cpp src/openssl_loops.cpp src/timing.cpp)
target_include_directories(hear_bench PUBLIC include PRIVATE ../src)
target_link_libraries(hear_bench PUBLIC hear_host)
