# hear-gcm-bench, and a module each for OpenSSL, hearsim and the other AES-GCM libraries installed.
add_executable(hear-gcm-bench main.cpp)
target_link_libraries(hear-gcm-bench PRIVATE ${CMAKE_DL_LIBS})
set(products hear-gcm-bench)

macro(hear_gcm_module name library includes)
  if(${library} AND ${includes})
    add_library(hear_gcm_${name} MODULE ${name}.cpp)
    target_include_directories(hear_gcm_${name} SYSTEM PRIVATE ${${includes}})
    target_link_libraries(hear_gcm_${name} PRIVATE ${${library}})
    set_target_properties(hear_gcm_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name}
                                                      INSTALL_RPATH_USE_LINK_PATH ON)
    list(APPEND products hear_gcm_${name})
  endif()
endmacro()

# BoringSSL's library has OpenSSL's name, so only Debian's folder for it is searched.
find_path(BORINGSSL_INCLUDE_DIR openssl/aead.h PATHS /usr/include/android NO_DEFAULT_PATH)
find_library(BORINGSSL_LIBRARY crypto PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/android
             NO_DEFAULT_PATH)
find_path(SODIUM_INCLUDE_DIR sodium.h)
find_library(SODIUM_LIBRARY sodium)
find_path(CRYPTOPP_INCLUDE_DIR cryptopp/gcm.h)
find_library(CRYPTOPP_LIBRARY cryptopp)

hear_gcm_module(openssl OPENSSL_CRYPTO_LIBRARY OPENSSL_INCLUDE_DIR)
set(HEARSIM_LIBRARY hear_host)
set(HEARSIM_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/host-lib/src)
hear_gcm_module(hearsim HEARSIM_LIBRARY HEARSIM_INCLUDE_DIR)
hear_gcm_module(boringssl BORINGSSL_LIBRARY BORINGSSL_INCLUDE_DIR)
hear_gcm_module(libsodium SODIUM_LIBRARY SODIUM_INCLUDE_DIR)
hear_gcm_module(cryptopp CRYPTOPP_LIBRARY CRYPTOPP_INCLUDE_DIR)

add_dependencies(hear_shims ${products})
install(TARGETS ${products} DESTINATION hearsim/libexec/gcm COMPONENT python EXCLUDE_FROM_ALL)
