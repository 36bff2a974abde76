# A file may include only from its own folder and from those before it in this list. So there is no
# cycle, and the runtime cannot see the compiler. The public header includes nothing of ours.
cmake_minimum_required(VERSION 3.20)
set(layers
    base/platform base
    runtime/model runtime/data runtime/draws runtime/diagnostics runtime/gibbs runtime/chain
    runtime/sparse runtime/marginal runtime/relabelling runtime/ensemble runtime/collapsed
    runtime/tempering runtime/shrinkage runtime/surrogate runtime/subsampling
    runtime/sampling
    runtime/verdict runtime/optimum runtime/predict runtime/netcdf runtime/fit runtime/groups
    runtime/page runtime/markov runtime/comparison runtime/calibration runtime/report
    grammar
    compiler/library compiler/analysis compiler/check compiler/draft
    compiler/ir compiler/ir/rows
    compiler/backend/special compiler/backend/vector compiler/backend/machine
    compiler/backend/evaluator compiler/backend/native compiler/backend/engine
    compiler/backend/kernels compiler/backend/kernels/algebra compiler/backend/kernels/solvers
    compiler/passes compiler/passes/lanes compiler/passes/threads compiler/derive compiler/pipeline
    compiler/lower
    compiler/forms compiler/forms/discrete compiler/forms/conditionals compiler/forms/symmetry
    compiler/forms/latent compiler/forms/shards compiler/forms/idioms compiler/forms/predict
    compiler/forms/forecast compiler/forms/loo
    compiler/forms/priors compiler/forms/pymc compiler/forms/rows compiler/model
    interfaces/api interfaces/netcdf interfaces/mpi interfaces/bridgestan
    interfaces/cmdstan interfaces/cli
    interfaces/python/native)

file(GLOB_RECURSE files RELATIVE ${ROOT}
     ${ROOT}/base/* ${ROOT}/compiler/* ${ROOT}/grammar/* ${ROOT}/interfaces/* ${ROOT}/runtime/*)
list(FILTER files INCLUDE REGEX "\\.(c|cpp|h|inc|def|l|y)$")
foreach(file ${files})
  cmake_path(GET file PARENT_PATH folder)
  list(FIND layers ${folder} place)
  if(place LESS 0)
    message(SEND_ERROR "${folder} has no place in ${CMAKE_CURRENT_LIST_FILE}")
    continue()
  endif()
  file(STRINGS ${ROOT}/${file} includes REGEX "^#include \".*/")
  foreach(line ${includes})
    string(REGEX MATCH "\"(.*)/" header "${line}")
    list(FIND layers "${CMAKE_MATCH_1}" other)
    if(other LESS 0 OR other GREATER place)
      message(SEND_ERROR "${file}: ${line} goes against the order in ${CMAKE_CURRENT_LIST_FILE}")
    endif()
  endforeach()
endforeach()
