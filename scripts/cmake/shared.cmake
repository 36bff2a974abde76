# The library that other programs link. It hides everything that it is built from.
add_library(mcmcc_shared SHARED $<TARGET_OBJECTS:mcmcc_core>)
target_link_libraries(mcmcc_shared PRIVATE mcmcc_core)
target_include_directories(mcmcc_shared INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_options(mcmcc_shared PRIVATE ${export_options})
set_target_properties(mcmcc_shared PROPERTIES OUTPUT_NAME mcmcc EXPORT_NAME mcmcc
                                              LINK_DEPENDS ${PROJECT_SOURCE_DIR}/packaging/exports.map)
# Options are passed in structures, which may grow in any minor version. A wheel cannot hold links.
if(NOT SKBUILD)
  set_target_properties(mcmcc_shared PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()
