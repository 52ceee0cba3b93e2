# Generates the shim's MPI functions from its function table.

# The function in src/wrap that does the work of an MPI function: its name in lower case, without
# MPI_ or MPIX_ and without the _c of a large-count form. The nonblocking and persistent forms of a
# collective share the handler of the blocking one.
function(hear_handler_of name class result)
  string(REGEX REPLACE "^MPIX?_|_c$" "" handler ${name})
  string(TOLOWER ${handler} handler)
  if(class MATCHES "^(collective|reduction)$")
    string(REGEX REPLACE "_init$" "" handler ${handler})
    string(REGEX REPLACE "^i(.*)" "\\1" handler ${handler})
  endif()
  set(${result} ${handler} PARENT_SCOPE)
endfunction()

# Writes `source`, with a wrapper for each of the table's `rows` that needs one. `prototypes` are
# those of the functions that the library has. A wrapper takes its types from the library's header.
function(hear_generate_wrappers source rows prototypes)
  file(GLOB headers RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/src CONFIGURE_DEPENDS src/wrap/*.hpp)
  set(text "// Written by CMake from functions.txt.\n")
  foreach(header IN LISTS headers)
    string(APPEND text "#include \"${header}\"\n")
  endforeach()
  string(APPEND text "#include \"base/invocation.hpp\"\n\nusing namespace hear::shim;\n")

  foreach(row IN LISTS rows)
    string(REGEX MATCH "([^ ]+) +([^ ]+) +([^ ]+)" row ${row})
    set(name ${CMAKE_MATCH_1})
    set(state ${CMAKE_MATCH_2})
    hear_handler_of(${name} ${CMAKE_MATCH_3} handler)
    if(NOT state MATCHES "^(protected|unprotected|tracked)$"
       OR NOT prototypes MATCHES "P${name} *\\(([^)]*)\\)")
      continue()
    endif()

    string(REGEX REPLACE "^ *void *$|[][]" "" declared_parameters "${CMAKE_MATCH_1}")
    string(REGEX MATCHALL "[^,]+" declared_parameters "${declared_parameters}")
    set(parameters "")
    set(arguments "")
    foreach(unused IN LISTS declared_parameters)
      list(LENGTH arguments index)
      list(APPEND parameters "Parameter<decltype(P${name}), ${index}> a${index}")
      list(APPEND arguments a${index})
    endforeach()
    set(handler_arguments "Invocation(\"${name}\", library)" ${arguments})
    foreach(words parameters arguments handler_arguments)
      list(JOIN ${words} ", " ${words})
    endforeach()
    string(APPEND text "
extern \"C\" [[gnu::visibility(\"default\"), gnu::alias(\"P${name}\")]] int ${name}(${parameters});
extern \"C\" [[gnu::visibility(\"default\")]] int P${name}(${parameters}) {
  const auto library = [&] { return HEAR_NEXT(P${name})(${arguments}); };
  return wrap::${handler}(${handler_arguments});
}
")
  endforeach()
  file(CONFIGURE OUTPUT ${source} CONTENT "${text}" @ONLY)
endfunction()
