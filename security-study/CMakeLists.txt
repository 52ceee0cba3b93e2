add_library(hear_security STATIC src/channel.cpp src/wiretap.cpp src/observers.cpp)
target_include_directories(hear_security PUBLIC include)
target_link_libraries(hear_security PUBLIC hear_host)

hear_test(security_test SOURCES tests/channel_test.cpp tests/wiretap_test.cpp LIBRARIES hear_security)
