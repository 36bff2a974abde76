# The layout of a wheel. The command is the real program, since a launcher in Python would take
# longer to start than a small fit takes. It and the extension find the libraries under the
# environment's root, which is the one place at a known distance from both. They are not in lib,
# which `pip install --target` leaves behind.
include(licences.cmake)

set(shared_data ${SKBUILD_DATA_DIR}/share)
set(libraries ${SKBUILD_DATA_DIR}/libexec/mcmcc)

set_target_properties(mcmcc PROPERTIES INSTALL_RPATH "$ORIGIN/../libexec/mcmcc")
set_target_properties(mcmcc_shared mcmcc-netcdf PROPERTIES INSTALL_RPATH "$ORIGIN")
# The second is for `pip install --target`.
set_target_properties(mcmcc_python PROPERTIES INSTALL_RPATH
                      "$ORIGIN/../../../../libexec/mcmcc;$ORIGIN/../libexec/mcmcc")
install(TARGETS mcmcc DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(TARGETS mcmcc_shared DESTINATION ${libraries})
install(TARGETS mcmcc-netcdf DESTINATION ${libraries})
install(TARGETS mcmcc_python DESTINATION mcmcc)

set(bundled ${JSON_C_LINK_LIBRARIES} ${XXHASH_LINK_LIBRARIES} ${SLEEF_LINK_LIBRARIES}
            ${POPT_LINK_LIBRARIES} ${CSV_LIBRARY})
foreach(library ${bundled})
  file(REAL_PATH ${library} file)
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${file} OUTPUT_VARIABLE headers
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" soname "${headers}")
  install(FILES ${file} DESTINATION ${libraries} RENAME ${CMAKE_MATCH_1})
endforeach()
install_licences(${SKBUILD_METADATA_DIR}/licenses/bundled ${static_libraries} ${bundled})
