/* Random draws in vector code. */

/* A search takes about as many steps as the mean, so past this one rejection is quicker. The most
 * steps lie so far beyond it that only rounding reaches them, and their factorial is finite. */
enum { MOST_MEAN_TO_SEARCH = 50, MOST_STEPS = 160, STEPS_BETWEEN_TESTS = 4 };
/* Several vectors are searched together, since each step waits for the one before. */
enum { SEARCHED = 4, SEARCHED_LANES = SEARCHED * WIDTH };

#define EACH_SEARCHED(part) _Pragma("GCC unroll 4") for (size_t part = 0; part < SEARCHED; part++)
#define AT(array, round) (*(reals *)((array) + (round)))

IN_LINE words rotated(words x, int places) {
    return x << places | x >> (64 - places);
}

/* xoshiro256++, as in base/random.c. A uniform is an odd multiple of 2^-53 there and here. */
IN_LINE void generate(lanes_random *random, void *out, size_t count, bool is_uniform) {
    EACH_PART (part) {
        words *state = (words *)random->state + part;
        words a = state[0], b = state[PARTS], c = state[2 * (size_t)PARTS];
        words d = state[3 * (size_t)PARTS];
        for (size_t i = 0; i * LANES < count; i++) {
            words bits = rotated(a + d, 23) + a, shifted = b << 17;
            c ^= a;
            d ^= b;
            b ^= c;
            a ^= d;
            c ^= shifted;
            d = rotated(d, 45);
            reals uniform = (reals)(bits >> 12 | (words)SPREAD_REAL(1.0)) - (1 - 0x1p-53);
            ((words *)out)[i * PARTS + part] = is_uniform ? (words)uniform : bits;
        }
        state[0] = a;
        state[PARTS] = b;
        state[2 * (size_t)PARTS] = c;
        state[3 * (size_t)PARTS] = d;
    }
}

static void random_words(lanes_random *random, uint64_t *out, size_t count) {
    generate(random, out, count, false);
}

static void uniforms(lanes_random *random, double *out, size_t count) {
    generate(random, out, count, true);
}

IN_LINE void settle(lanes_draws *draws, size_t round, reals values, ints is_settled) {
    AT(draws->values, round) = values;
    for (int open = TRUE_LANES(is_settled) ^ ALL_LANES; open; open &= open - 1) {
        size_t place = round + (size_t)__builtin_ctz((unsigned)open);
        if (place < draws->count)
            draws->unsettled[draws->unsettled_count++] = (uint16_t)place;
    }
}

/* Inversion by sequential search. The values come in as the masses of zero, and that of k + 1 is
 * that of k times (ratio - k * odds) / (k + 1). To avoid divisions, both the mass and the remainder
 * of the uniform are scaled by k factorial. */
IN_LINE void search(lanes_draws *draws, size_t round, const reals *ratios, const reals *odds) {
    reals left[SEARCHED], mass[SEARCHED];
    words spent[SEARCHED];
    EACH_SEARCHED (part) {
        mass[part] = AT(draws->values, round + part * WIDTH);
        left[part] = AT(draws->uniforms, round + part * WIDTH) - mass[part];
        spent[part] = (words)left[part] >> 63;
    }
    reals k = {0};
    for (ints is_open = SPREAD_INT((int64_t)-1); TRUE_LANES(is_open) && k[0] < MOST_STEPS;) {
#pragma GCC unroll 4
        for (int step = 0; step < STEPS_BETWEEN_TESTS; step++, k += 1) {
            EACH_SEARCHED (part) {
                reals ratio = ratios[part];
                if (odds)
                    ratio = MULTIPLY_ADD(-k, odds[part], ratio);
                mass[part] *= ratio;
                left[part] = MULTIPLY_ADD(left[part], k + 1, -mass[part]);
                spent[part] += (words)left[part] >> 63;
            }
        }
        /* A finished lane's mass would otherwise dwindle into slow subnormal numbers. */
        is_open = (ints){0};
        EACH_SEARCHED (part) {
            mass[part] = (reals)((ints)mass[part] & (ints)(left[part] >= 0));
            is_open |= (ints)(left[part] >= 0);
        }
    }
    EACH_SEARCHED (part) {
        reals times_spent = (reals)(spent[part] | (words)SPREAD_REAL(0x1p52)) - 0x1p52;
        AT(draws->values, round + part * WIDTH) = k + 1 - times_spent;
    }
}

/* A lane that is not searched gets a mean of zero, which ends its search at once. */
IN_LINE ints is_searched(reals mean) {
    return (ints)(mean >= 0) & (ints)(mean < (double)MOST_MEAN_TO_SEARCH);
}

static size_t searched_count(const lanes_draws *draws) {
    return (draws->count + SEARCHED_LANES - 1) / SEARCHED_LANES * SEARCHED_LANES;
}

static void poissons(lanes_draws *draws) {
    size_t count = searched_count(draws);
    double *given = draws->arguments[0], rates[LANES_LARGEST_BLOCK];
    for (size_t i = 0; i < count; i += WIDTH) {
        AT(rates, i) = (reals)((ints)AT(given, i) & is_searched(AT(given, i)));
        AT(draws->values, i) = -AT(rates, i);
    }
    block_exp(draws->values, draws->values, NULL, NULL, count);
    for (size_t i = 0; i < count; i += SEARCHED_LANES)
        search(draws, i, &AT(rates, i), NULL);
    for (size_t i = 0; i < count; i += WIDTH) {
        reals found = AT(draws->values, i);
        settle(draws, i, found, is_searched(AT(given, i)) & (ints)(found < (double)MOST_STEPS));
    }
}

IN_LINE reals rarer_of(reals p) {
    return (reals)CHOOSE((ints)(p > 0.5), 1 - p, p);
}

IN_LINE ints is_binomial_searched(reals trials, reals p) {
    return is_searched(trials * rarer_of(p)) & (ints)(rarer_of(p) >= 0) & (ints)(trials >= 0);
}

/* Counts the rarer of the two results. The trials must be whole numbers. */
static void binomials(lanes_draws *draws) {
    size_t count = searched_count(draws);
    double *trials = draws->arguments[0], *p = draws->arguments[1];
    double odds[LANES_LARGEST_BLOCK], ratios[LANES_LARGEST_BLOCK];
    for (size_t i = 0; i < count; i += WIDTH) {
        ints is_taken = is_binomial_searched(AT(trials, i), AT(p, i));
        reals rarer = (reals)((ints)rarer_of(AT(p, i)) & is_taken);
        AT(draws->values, i) = AT(odds, i) = rarer / (1 - rarer);
        AT(ratios, i) = AT(trials, i) * AT(odds, i);
    }
    block_log1p(draws->values, draws->values, NULL, NULL, count);
    for (size_t i = 0; i < count; i += WIDTH)
        AT(draws->values, i) *= -AT(trials, i);
    block_exp(draws->values, draws->values, NULL, NULL, count);
    for (size_t i = 0; i < count; i += SEARCHED_LANES)
        search(draws, i, &AT(ratios, i), &AT(odds, i));
    for (size_t i = 0; i < count; i += WIDTH) {
        reals n = AT(trials, i), found = AT(draws->values, i);
        ints is_possible = (ints)(found <= n) & (ints)(found < (double)MOST_STEPS);
        settle(draws, i, (reals)CHOOSE((ints)(AT(p, i) > 0.5), n - found, found),
               is_binomial_searched(n, AT(p, i)) & is_possible);
    }
}

/* Marsaglia and Tsang (2000) accept d (1 + t)^3 with a log probability of 3d times the remainder of
 * log(1 + t) after three terms. That remainder is at least -t^4 / 4 / min(1, 1 + t). */
static void gammas(lanes_draws *draws) {
    reals d = {0}, scale = SPREAD_REAL(__builtin_inf());
    for (size_t i = 0; i < draws->count; i += WIDTH) {
        reals next = AT(draws->arguments[0], i) - 1.0 / 3;
        if (TRUE_LANES((ints)(next != d))) {
            d = next;
            scale = 1 / (3 * ROOT(d));
        }
        reals t = scale * AT(draws->normals, i), root = 1 + t, square = t * t;
        reals least = (reals)CHOOSE((ints)(t < 0), root, SPREAD_REAL(1.0));
        settle(draws, i, d * root * root * root,
               (ints)((1 - AT(draws->uniforms, i)) * least > 0.75 * d * square * square));
    }
}
