/* A model's library is the bytes of the one that bridgestan.c builds, then a record, and then the
 * record's length as a uint64_t. Loaders ignore what follows a library's last segment. */
#pragma once

/* The record's texts, each with its NUL. A path and a text for each included file come last. */
enum {
    RECORD_MCMCC, /* The path of libmcmcc. */
    RECORD_NAME,
    RECORD_INFO,
    RECORD_PATH,
    RECORD_TEXT,
    RECORD_INCLUDE_PATHS,
    RECORD_INCLUDED
};

/* The version of BridgeStan whose interface this is. */
enum { BRIDGESTAN_MAJOR = 2, BRIDGESTAN_MINOR = 9, BRIDGESTAN_PATCH = 0 };
