/* What only some compilers, loaders and thread libraries can do. */
#pragma once

#if defined __SANITIZE_ADDRESS__ || defined __SANITIZE_THREAD__
#define PLATFORM_IS_SANITIZED
#elif defined __has_feature
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define PLATFORM_IS_SANITIZED
#endif
#endif

/* Marks a function that is also compiled for wider registers, with its inlined helpers. */
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define PLATFORM_PICKS_REGISTERS
#define VECTORISED __attribute__((target_clones("avx2", "default"), flatten))
#define WIDELY_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default"), flatten))
#else
#define VECTORISED
#define WIDELY_VECTORISED
#endif

/* Initialises a mutex that is held so briefly that a thread should spin before it sleeps. */
#ifdef __linux__
#define PLATFORM_BRIEF_MUTEX PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP
#else
#define PLATFORM_BRIEF_MUTEX PTHREAD_MUTEX_INITIALIZER
#endif
