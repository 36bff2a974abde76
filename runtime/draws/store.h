/* What a run needs of the rows of its draws, beyond reading them: a lasting file. */
#pragma once

#include "base/archive.h"
#include "runtime/draws/draws.h"

/* Keeps the rows in this file, and not in an unnamed one. Call it before the first row is stored.
 * A file that is written is made if it is missing. */
void store_attach(draws *draws, const char *path, bool is_written);

/* For a file that version 0.1.0 began. Call it before the draws are first resized. */
void store_keep_rows_whole(draws *draws);

/* Goes on with a private copy of the attached file. */
void store_detach(draws *draws);

/* Whether the attached file is the one at this path. */
bool store_is_at(const draws *draws, const char *path);
/* Cuts off what discarded draws left in the file, after the last row. */
void store_trim(const draws *draws);
/* For draws that will not change: closes the file if all its rows are in memory. */
void store_close_if_held(draws *draws);
/* Of the rows that are in the file. */
uint64_t store_hash(const draws *draws);

/* Whether that many rows of each chain would fit on the disk. */
bool store_has_room(draws *draws, size_t length);
/* Fails the job if not. */
void store_require_room(draws *draws, size_t length);

/* Writes those of a chain's first rows that the attached file lacks. draws_check gives failures. */
void store_flush(draws *draws, size_t chain, size_t count);
/* Waits until what has been written is on the disk. */
void store_sync(draws *draws);
bool store_has_failed(const draws *draws);

/* Transfers the checksum of a chain's first rows, which have been flushed. Loading tests the
 * attached file against it, and the chain goes on after them. */
void store_transfer_checksum(archive *archive, draws *draws, size_t chain, size_t count);
/* Transfers the rows themselves, from the first up to the end. */
void store_transfer_rows(archive *archive, draws *draws, size_t chain, size_t first, size_t end);
