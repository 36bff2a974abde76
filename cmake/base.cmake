pkg_check_modules(GSL REQUIRED IMPORTED_TARGET gsl)
target_link_libraries(mcmcc_core PUBLIC PkgConfig::GSL)
# Only the number conversions come from the C++ library; loading all of it would slow start-up.
target_link_options(mcmcc_core PUBLIC -static-libstdc++ -static-libgcc LINKER:--as-needed)
