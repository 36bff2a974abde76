#include "base/hash.h"
#include "tests/support/testing.h"

enum { COUNT = 1000 };

static bool is_square(const void *items, size_t number, const void *key) {
    (void)items;
    return number * number == *(const size_t *)key;
}

static void check_squares(uint64_t (*hash)(size_t)) {
    job *job = job_new();
    hash_table table = {0};
    for (size_t root = 0; root < COUNT; root++) {
        size_t key = root * root;
        assert_true(hash_find(&table, hash(key), is_square, NULL, &key) == HASH_ABSENT);
        hash_add(job, &table, hash(key), root);
    }
    for (size_t root = 0; root < COUNT; root++) {
        size_t key = root * root;
        assert_int_equal(hash_find(&table, hash(key), is_square, NULL, &key), root);
    }
    hash_clear(job, &table);
    assert_true(hash_find(&table, hash(1), is_square, NULL, &(size_t){1}) == HASH_ABSENT);
    job_free(job);
}

static uint64_t mixed(size_t key) {
    return hash_mix(0, key);
}

static uint64_t last_slot(size_t key) {
    (void)key;
    return UINT64_MAX;
}

static void items_are_found_as_the_table_grows(void **state) {
    (void)state;
    check_squares(mixed);
}

static void equal_hashes_wrap_round_and_stay_apart(void **state) {
    (void)state;
    check_squares(last_slot);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(items_are_found_as_the_table_grows),
                                       cmocka_unit_test(equal_hashes_wrap_round_and_stay_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
