/* Blocks of work on several threads. */
#include "compiler/backend/engine/thread_pool.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum { BLOCKS = 40, ROUNDS = 50, MOST_THREADS = 5 };

/* Sums of these round differently in almost any other order. */
static double term_of(int64_t block) {
    return (double)(block % 7 - 3) * 1e15 + 1 / (double)(block + 3);
}

static run_status add_term(machine *worker, const void *context, int64_t block, double *sums) {
    const int64_t *first_failure = context;
    if (block >= *first_failure)
        return machine_fail(worker, block == *first_failure ? RUN_REJECT : RUN_FATAL, "%d",
                            (int)block);
    sums[0] += term_of(block);
    sums[1] += 1;
    return RUN_OK;
}

static run_status add_terms_again(machine *worker, const void *context, int64_t block,
                                  double *sums) {
    (void)block;
    double *totals;
    run_status status =
        thread_pool_run(worker, &(thread_pool_work){add_term, context, BLOCKS, 2}, &totals);
    sums[0] = totals[1];
    return status;
}

static void try_thread_counts(void (*attempt)(machine *leader, int64_t round)) {
    job *job = job_new();
    machine *leader = machine_new(engine_new(job, &(ir_program){0}));
    for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
        machine_set_threads(leader, threads);
        for (int64_t round = 0; round < ROUNDS; round++)
            attempt(leader, round);
    }
    machine_free(leader);
    job_free(job);
}

static void add_in_order(machine *leader, int64_t round) {
    (void)round;
    double *totals, want = 0;
    for (int64_t block = 0; block < BLOCKS; block++)
        want += term_of(block);
    thread_pool_work work = {add_term, &(int64_t){BLOCKS}, BLOCKS, 2};
    assert_int_equal(thread_pool_run(leader, &work, &totals), RUN_OK);
    assert_true(totals[0] == want && totals[1] == BLOCKS);
    work = (thread_pool_work){add_terms_again, work.context, BLOCKS, 1};
    assert_int_equal(thread_pool_run(leader, &work, &totals), RUN_OK);
    assert_true(totals[0] == BLOCKS * BLOCKS);
}

static void fail_first(machine *leader, int64_t round) {
    int64_t first = round % BLOCKS;
    double *totals;
    assert_int_equal(
        thread_pool_run(leader, &(thread_pool_work){add_term, &first, BLOCKS, 2}, &totals),
        RUN_REJECT);
    assert_int_equal(strtol(machine_failure(leader, NULL), NULL, 10), first);
}

static void blocks_are_added_in_order_even_inside_a_block(void **state) {
    (void)state;
    try_thread_counts(add_in_order);
}

static void the_first_block_to_fail_gives_the_cause(void **state) {
    (void)state;
    try_thread_counts(fail_first);
}

static void blocks_cover_the_rows_and_none_is_empty(void **state) {
    (void)state;
    for (int64_t rows = 1; rows < 100000000; rows += 1 + rows / 3) {
        for (int64_t cost = 1; cost < 10000000; cost *= 7) {
            thread_pool_blocks cut = thread_pool_cut(rows, (double)(rows * cost), rows / 10);
            assert_in_range(rows, (cut.count - 1) * cut.length + 1, cut.count * cut.length);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_are_added_in_order_even_inside_a_block),
        cmocka_unit_test(the_first_block_to_fail_gives_the_cause),
        cmocka_unit_test(blocks_cover_the_rows_and_none_is_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
