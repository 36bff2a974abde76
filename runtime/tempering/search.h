/* Looks for the posterior's modes by climbing from dispersed starts. */
#pragma once

#include "runtime/ensemble/ensemble.h"
#include "runtime/tempering/mode.h"

typedef struct mode_search mode_search;

/* The chains must be warmed up, with no centring. A climb may take this many gradients at first.
 * The search changes no chain's state. */
mode_search *search_new(ensemble *ensemble, long climb_budget);

/* A load is given NULL, and returns a new search. */
mode_search *search_transfer(archive *archive, mode_search *search, ensemble *ensemble);

/* A few short climbs. Returns whether they found a separate mode that has real weight beside the
 * first chain's, and is no relabelling of it. */
bool search_finds_second_mode(mode_search *search);

/* Climbs until it is long since one found a mode of real weight. Returns false if it had to stop
 * while they were still turning up. */
bool search_thoroughly(mode_search *search);

/* Climbs from where the chains are. Returns whether that found a new mode of real weight. */
bool search_from_chains(mode_search *search);

/* The modes of real weight, or none if the first chain's is the only one. */
mode_list search_result(const mode_search *search);
