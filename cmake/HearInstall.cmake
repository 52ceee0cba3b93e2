# Installs the C API with a CMake package and a pkg-config file, neither of which names the prefix.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/hearsim)
install(TARGETS hearsim EXPORT hearsim INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES ${PROJECT_SOURCE_DIR}/host-lib/api/include/hear/hear.h
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/hear)
install(EXPORT hearsim NAMESPACE hearsim:: FILE hearsimConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(hearsimConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hearsimConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/hearsim.pc.in hearsim.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/hearsim.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
