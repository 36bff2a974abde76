/* Searches along one hyperparameter at a time, with its block integrated out. The mover must have
 * entered the block. */
#pragma once

#include "runtime/collapsed/block_moves.h"

/* Moves that hyperparameter up to a peak, and returns its standard deviation there. The width is a
 * guess at that. */
double block_search_climb(block_mover *mover, double *hypers, size_t index, double width);

/* Whether the density rises again beyond a valley, on either side of a place near a peak. */
bool block_search_finds_valley(block_mover *mover, double *hypers, size_t index);
