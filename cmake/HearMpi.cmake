# Finding MPI libraries, and the functions that each has. CMake's FindMPI knows only one library at
# a time, so the compiler wrappers are asked directly.

# Sets `kind` to openmpi or mpich, or to nothing if `compiler` is missing or belongs to neither.
# Intel MPI counts as MPICH, whose ABI it has. Also sets `includes`, `link_flags` and `library`.
function(hear_find_mpi compiler)
  set(kind "" PARENT_SCOPE)
  find_program(wrapper ${compiler} NO_CACHE)
  if(NOT wrapper OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  execute_process(COMMAND ${wrapper} -show OUTPUT_VARIABLE shown ERROR_QUIET)
  separate_arguments(words UNIX_COMMAND "${shown}")
  foreach(option I L)
    set(folders_${option} ${words})
    list(FILTER folders_${option} INCLUDE REGEX "^-${option}")
    list(TRANSFORM folders_${option} REPLACE "^-${option}" "")
  endforeach()
  find_file(header mpi.h PATHS ${folders_I} NO_DEFAULT_PATH NO_CACHE)
  if(NOT header)
    message(STATUS "${wrapper} -show names no folder with mpi.h, so it gets no shim")
    return()
  endif()
  file(STRINGS ${header} marks REGEX "^#define +(OPEN_MPI|MPICH_VERSION) ")
  if(NOT marks)
    return()
  endif()

  set(names ${words})
  list(FILTER names INCLUDE REGEX "^-lmpi")
  list(FILTER names EXCLUDE REGEX "fort|cxx")
  list(TRANSFORM names REPLACE "^-l" "")
  find_library(found NAMES ${names} NAMES_PER_DIR HINTS ${folders_L} NO_CMAKE_PATH
               NO_CMAKE_ENVIRONMENT_PATH NO_CACHE)
  if(NOT found MATCHES "\\.so$")
    message(STATUS "${wrapper} links no shared MPI library, so it gets no shim")
    return()
  endif()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header} ${found})

  # Some wrappers leave it to the environment to find the library when the program runs.
  cmake_path(GET found PARENT_PATH folder)
  list(FILTER words INCLUDE REGEX "^-[Ll]|^-Wl,-rpath|^-Wl,/")
  list(FILTER words EXCLUDE REGEX "^-lmpi.*fort")
  if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
    list(APPEND words -Wl,-rpath,${folder})
  endif()

  if(marks MATCHES "OPEN_MPI")
    set(kind openmpi PARENT_SCOPE)
  else()
    set(kind mpich PARENT_SCOPE)
  endif()
  set(includes ${folders_I} PARENT_SCOPE)
  set(link_flags ${words} PARENT_SCOPE)
  set(library ${found} PARENT_SCOPE)
endfunction()

# Writes `header`, which includes the MPI's own headers and defines HEAR_HAS_name for each of
# `names`: 1 if the library both declares and exports that function, and otherwise 0. MPI_VERSION
# would not do, as Open MPI 5 and Intel MPI 2021.15 say 3 and have many functions of MPI 4.
# Sets `prototypes` to the names and parameter lists of those that it has.
function(hear_detect_mpi_functions header library includes names)
  set(prologue "#include <mpi.h>\n#if defined(OPEN_MPI)\n#include <mpi-ext.h>\n#endif\n")
  file(WRITE ${header}.c "${prologue}")
  list(TRANSFORM includes PREPEND -I)
  execute_process(COMMAND ${CMAKE_C_COMPILER} ${includes} -E -P ${header}.c
                  OUTPUT_VARIABLE declarations COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND ${CMAKE_NM} -D --defined-only ${library}
                  OUTPUT_VARIABLE exports COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "PMPIX?_[A-Za-z0-9_]+" declared "${declarations}")
  string(REGEX MATCHALL "PMPIX?_[A-Za-z0-9_]+" exported "${exports}")

  set(text "// Written by CMake for ${library}.\n#pragma once\n\n${prologue}\n")
  set(found "")
  foreach(name IN LISTS names)
    if(P${name} IN_LIST declared AND P${name} IN_LIST exported)
      string(APPEND text "#define HEAR_HAS_${name} 1\n")
      string(REGEX MATCH "P${name} *\\([^)]*\\)" prototype "${declarations}")
      string(APPEND found "${prototype}\n")
    else()
      string(APPEND text "#define HEAR_HAS_${name} 0\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT ${header} CONTENT "${text}" @ONLY)
  set(prototypes "${found}" PARENT_SCOPE)
endfunction()
