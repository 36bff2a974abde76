/* What the end-to-end tests of the library cannot show: kernels that run on several threads. */
#include "compiler/backend/kernels/kernel.h"
#include "tests/support/testing.h"

#include <pthread.h>

enum { THREAD_COUNT = 4, SIZE = 24, ROUNDS = 5000 };

typedef struct {
    double a[SIZE * SIZE], gram[SIZE * SIZE];
    int wrong_count;
} worker;

/* Every element of the matrix is the same, and differs between workers. */
static void *square_repeatedly(void *argument) {
    worker *worker = argument;
    const kernel_info *gram = kernel_find("gram");
    kernel_operand operands[] = {{.reals = worker->gram},
                                 {.reals = worker->a},
                                 {.integer = SIZE},
                                 {.integer = SIZE},
                                 {.integer = 1}};
    for (int round = 0; round < ROUNDS; round++) {
        gram->run(NULL, operands);
        for (size_t i = 0; i < COUNT_OF(worker->gram); i++)
            worker->wrong_count += worker->gram[i] != SIZE * worker->a[0] * worker->a[0];
    }
    return NULL;
}

static void threads_do_not_share_work_buffers(void **state) {
    (void)state;
    worker workers[THREAD_COUNT] = {0};
    pthread_t threads[THREAD_COUNT];
    for (int t = 0; t < THREAD_COUNT; t++) {
        for (size_t i = 0; i < COUNT_OF(workers[t].a); i++)
            workers[t].a[i] = t + 1;
        assert_int_equal(pthread_create(&threads[t], NULL, square_repeatedly, &workers[t]), 0);
    }
    for (int t = 0; t < THREAD_COUNT; t++)
        assert_int_equal(pthread_join(threads[t], NULL), 0);
    for (int t = 0; t < THREAD_COUNT; t++)
        assert_int_equal(workers[t].wrong_count, 0);
}

static void an_unknown_name_is_no_kernel(void **state) {
    (void)state;
    assert_null(kernel_find("gra"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_do_not_share_work_buffers),
        cmocka_unit_test(an_unknown_name_is_no_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
