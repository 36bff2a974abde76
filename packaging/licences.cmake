# Installs the licence of each library file named, as Debian's package of it gives that, and notes
# the source package and its version.
function(install_licences destination)
  find_program(dpkg_query dpkg-query)
  if(NOT dpkg_query)
    message(WARNING "With no dpkg, the licences of the libraries built in are not installed.")
    return()
  endif()
  set(sources "")
  foreach(library ${ARGN})
    if(NOT IS_ABSOLUTE ${library})
      execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${library}
                      OUTPUT_VARIABLE library OUTPUT_STRIP_TRAILING_WHITESPACE)
    endif()
    file(REAL_PATH ${library} library)
    execute_process(COMMAND ${dpkg_query} --search ${library} OUTPUT_VARIABLE owner ERROR_QUIET)
    if(NOT owner MATCHES "^(([^:]+)[^ ]*): ")
      message(WARNING "No package owns ${library}, so its licence is not installed.")
      continue()
    endif()
    set(package ${CMAKE_MATCH_1})
    file(REAL_PATH /usr/share/doc/${CMAKE_MATCH_2}/copyright copyright)
    execute_process(COMMAND ${dpkg_query} --show "--showformat=\${source:Package};\${source:Version}"
                            ${package} OUTPUT_VARIABLE source)
    list(GET source 0 name)
    list(JOIN source " " source)
    list(APPEND sources ${source})
    install(FILES ${copyright} DESTINATION ${destination} RENAME ${name}.txt)
  endforeach()
  list(REMOVE_DUPLICATES sources)
  list(JOIN sources "\n    " sources)
  configure_file(NOTICE.txt.in NOTICE.txt @ONLY)
  # Those files refer to these for the full texts.
  foreach(name Apache-2.0 GPL-2 GPL-3 LGPL-2.1)
    install(FILES /usr/share/common-licenses/${name} DESTINATION ${destination})
  endforeach()
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/NOTICE.txt DESTINATION ${destination})
endfunction()

set(static_libraries ${GSL_ARCHIVE} ${OPENBLAS_LIBRARY} ${LAPACKE_LIBRARY} ${CVODES_LIBRARY}
                     ${SUITESPARSE_LIBRARIES}
                     ${netcdf_libraries} ${RAPIDJSON_HEADERS}/rapidjson/reader.h libstdc++.a)
