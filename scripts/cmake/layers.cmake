# Nothing is compiled until every include is seen to follow the order of the folders.
file(GLOB_RECURSE layered_files CONFIGURE_DEPENDS base/* compiler/* grammar/* interfaces/* runtime/*)
list(FILTER layered_files INCLUDE REGEX "\\.(c|cpp|h|inc|def|l|y)$")
set(layer_check ${CMAKE_CURRENT_LIST_DIR}/layers/check.cmake)
add_custom_command(
  OUTPUT layers.checked
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${layer_check}
  COMMAND ${CMAKE_COMMAND} -E touch layers.checked
  DEPENDS ${layer_check} ${layered_files}
  VERBATIM)
add_custom_target(layers DEPENDS layers.checked)
add_dependencies(mcmcc_core layers)
