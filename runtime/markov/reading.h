/* Finite chains from files of delimited text. */
#pragma once

#include "runtime/data/data.h"
#include "runtime/markov/transition_matrix.h"

/* The states' names may be in a header, a first column, both or neither. */
transitions reading_matrix(job *job, const char *path, const data_options *reading);

/* The random walk on a graph, whose states are sorted by name. A node may have no way out. */
transitions reading_edges(job *job, const char *path, const data_options *reading,
                          bool is_directed);
