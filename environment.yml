# All that the build needs, on any Linux with glibc 2.28 or later, and with no root.
# See docs/guide/install.md.
name: mcmcc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binutils
  - gcc
  - gxx
  - sysroot_linux-64 =2.28
  - bison
  - cmake
  - flex
  - ninja
  - pkg-config
  - python >=3.11,<3.14
  - pip

  - gsl
  - hdf5 =*=nompi*
  - json-c
  - libdeflate
  - openblas =*=pthreads*
  - popt
  - rapidjson
  - sleef
  - suitesparse
  # SuiteSparse loads OpenMP. Under OMP_PROC_BIND, GNU's would confine the process to one core.
  - _openmp_mutex =*=*_llvm
  - sundials
  - xxhash
  - zlib

  # For the tests.
  - cmocka
  - fish
  - groff
  - lld
  - make
  - openmpi
  - time
  - zsh
