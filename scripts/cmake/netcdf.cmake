# HDF5 has a program of its own (runtime/netcdf/netcdf.h), so that no other work waits for it and
# the thirty libraries that it brings to be loaded.
pkg_search_module(HDF5 REQUIRED IMPORTED_TARGET hdf5-serial hdf5)
find_library(HDF5_HIGH_LEVEL hdf5_hl HINTS ${HDF5_LIBRARY_DIRS} REQUIRED)
pkg_check_modules(DEFLATE REQUIRED IMPORTED_TARGET libdeflate)

file(GLOB netcdf_sources CONFIGURE_DEPENDS interfaces/netcdf/*.c)
add_executable(mcmcc-netcdf ${netcdf_sources})
target_compile_definitions(mcmcc-netcdf PRIVATE H5_USE_110_API)
target_link_libraries(mcmcc-netcdf PRIVATE mcmcc_core ${HDF5_HIGH_LEVEL} PkgConfig::HDF5
                                           PkgConfig::DEFLATE)
add_dependencies(mcmcc mcmcc-netcdf)
