# HDF5 has a program of its own (runtime/netcdf/netcdf.h). The shared HDF5 would bring some thirty
# other libraries with it, so everything but the C library is linked statically.
find_path(HDF5_HEADERS hdf5_hl.h PATH_SUFFIXES hdf5/serial REQUIRED)
foreach(name hdf5_hl hdf5 sz aec z deflate)
  find_library(STATIC_${name} lib${name}.a PATH_SUFFIXES hdf5/serial REQUIRED)
  list(APPEND netcdf_libraries ${STATIC_${name}})
endforeach()

file(GLOB netcdf_sources CONFIGURE_DEPENDS interfaces/netcdf/*.c)
add_executable(mcmcc-netcdf ${netcdf_sources})
target_include_directories(mcmcc-netcdf SYSTEM PRIVATE ${HDF5_HEADERS})
target_compile_definitions(mcmcc-netcdf PRIVATE H5_USE_110_API)
target_link_libraries(mcmcc-netcdf PRIVATE mcmcc_core ${netcdf_libraries} m ${CMAKE_DL_LIBS})
add_dependencies(mcmcc mcmcc-netcdf)
