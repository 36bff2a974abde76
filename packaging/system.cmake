# The layout of `cmake --install`, and the Debian package.
include(CMakePackageConfigHelpers)
include(licences.cmake)

install(TARGETS mcmcc mcmcc-netcdf)
install(TARGETS mcmcc_shared EXPORT mcmcc INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET mcmcc-mpi)
  install(TARGETS mcmcc-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/mcmcc COMPONENT mpi)
endif()
install(FILES ${PROJECT_SOURCE_DIR}/include/mcmcc.h TYPE INCLUDE)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mcmcc)
install(EXPORT mcmcc NAMESPACE mcmcc:: FILE mcmccConfig.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(mcmccConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mcmccConfigVersion.cmake DESTINATION ${cmake_folder})

# Relative, so that the prefix can be chosen when installing.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(mcmcc.pc.in mcmcc.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/mcmcc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${shared_data}/doc/mcmcc RENAME copyright)
install_licences(${shared_data}/doc/mcmcc/licences ${static_libraries})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The mcmcc maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "mcmcc compiles a model together with its data, samples it without tuning, and\n"
    "says when the result cannot be trusted. It runs Stan programs unchanged. This\n"
    "package holds the command, the C library and its header.")
list(JOIN CPACK_PACKAGE_DESCRIPTION "" CPACK_PACKAGE_DESCRIPTION)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

# The MPI module has a package of its own, so that only those who want Open MPI get it.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_MAIN_PACKAGE_NAME mcmcc)
set(CPACK_DEBIAN_MAIN_PACKAGE_RECOMMENDS "gcc | c-compiler, make")
set(CPACK_DEBIAN_MAIN_PACKAGE_SUGGESTS mcmcc-mpi)
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "mcmcc (= ${PROJECT_VERSION}), openmpi-bin")
set(CPACK_DEBIAN_MPI_DESCRIPTION "This module lets the command spread its work over MPI ranks.")
include(CPack)
