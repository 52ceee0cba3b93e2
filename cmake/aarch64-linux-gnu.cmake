# Cross-compiles with Debian's g++-aarch64-linux-gnu, and runs tests under qemu-user.
# HEAR_SYSROOT names a folder of unpacked arm64 packages, as scripts/test-aarch64 makes.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES HEAR_SYSROOT)

set(CMAKE_FIND_ROOT_PATH "${HEAR_SYSROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind LIBRARY INCLUDE PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
foreach(language C CXX)
  set(CMAKE_${language}_STANDARD_INCLUDE_DIRECTORIES
      "${HEAR_SYSROOT}/usr/include/aarch64-linux-gnu" "${HEAR_SYSROOT}/usr/include")
endforeach()

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu -E
                                  "LD_LIBRARY_PATH=${HEAR_SYSROOT}/usr/lib/aarch64-linux-gnu")
