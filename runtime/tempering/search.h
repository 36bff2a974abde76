/* Multistart optimisation: looks for the posterior's modes by L-BFGS from dispersed starts, and
 * weighs each by Laplace's method. It is a heuristic, and only informs proposals and warnings. */
#pragma once

#include "runtime/ensemble/ensemble.h"
#include "runtime/tempering/mode.h"

typedef struct mode_search mode_search;

/* The chains must be warmed up, with no centring. A climb may take this many gradients at first.
 * The search changes no chain's state. */
mode_search *search_new(ensemble *ensemble, long climb_budget);

/* A load is given NULL, and returns a new search. */
mode_search *search_transfer(archive *archive, mode_search *search, ensemble *ensemble);

/* A few short climbs. Returns whether they found a separate mode with appreciable mass beside the
 * first chain's, other than a relabelling of it. */
bool search_finds_second_mode(mode_search *search);

/* Climbs until many in a row find no new mode with appreciable mass. Returns false if it hit a
 * limit while still finding them. */
bool search_thoroughly(mode_search *search);

/* Climbs from where the chains are. Returns whether that found a new mode with appreciable mass. */
bool search_from_chains(mode_search *search);

/* The modes with appreciable mass, or none if the first chain's is the only one. */
mode_list search_result(const mode_search *search);
