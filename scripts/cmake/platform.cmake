# The files of base/platform that this system needs, and the options of its linker.
if(APPLE)
  set(platform_source ${PROJECT_SOURCE_DIR}/base/platform/macos.c)
  set(export_options LINKER:-exported_symbol,_mc_*)
  set(own_folder @loader_path)
  # For lgamma_r.
  target_compile_definitions(mcmcc_core PRIVATE _REENTRANT)
else()
  set(platform_source ${PROJECT_SOURCE_DIR}/base/platform/linux.c)
  set(export_options LINKER:--version-script=${PROJECT_SOURCE_DIR}/packaging/exports.map)
  set(own_folder $ORIGIN)
  # Only the number conversions come from the C++ library; loading all of it would slow start-up.
  target_link_options(mcmcc_core PUBLIC -static-libstdc++ -static-libgcc LINKER:--as-needed)
endif()
target_sources(mcmcc_core PRIVATE ${platform_source})

if(openblas_library MATCHES "\\.a$")
  target_sources(mcmcc_core PRIVATE base/platform/static_blas.c)
  foreach(name blas_memory_alloc blas_memory_free blas_thread_init gotoblas_dynamic_init
               openblas_num_threads_env)
    target_link_options(mcmcc_core PUBLIC LINKER:--wrap=${name})
  endforeach()
else()
  target_sources(mcmcc_core PRIVATE base/platform/shared_blas.c)
endif()
