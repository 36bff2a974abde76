/* The form that prepare.c writes and interpret.c reads. */
#pragma once

#include "compiler/backend/evaluator/blocks.h"
#include "compiler/backend/evaluator/evaluator.h"

/* Arithmetic and maths keep their numbers from the IR, and set `target` from a, b and c. An address
 * is buffer a, at the sum of b and c. A jump goes to the instruction numbered `target`. */
#define BYTECODES(X)                                                                               \
    X(MOVE)       /* target = a */                                                                 \
    X(LOAD)       /* target = address */                                                           \
    X(STORE)      /* address = target */                                                           \
    X(ACCUMULATE) /* address += target */                                                          \
    X(PLACE)      /* target = the call's fixed memory, from element a */                           \
    X(TAKE)       /* target = a elements from the stack */                                         \
    X(RELEASE)    /* Gives back buffer a. */                                                       \
    X(FILL)       /* Sets b elements of buffer a to c. */                                          \
    X(PUSH)       /* Pushes a. */                                                                  \
    X(POP)        /* target = the top of the tape */                                               \
    X(SPECIAL)    /* target = the special function at site b */                                    \
    X(PERFORM)    /* target = the effect at site b */                                              \
    X(CHECK)      /* Unless a, fails as site b says. */                                            \
    X(JUMP)                                                                                        \
    X(UNLESS) /* Jumps unless a. */                                                                \
    X(FOR)    /* Zeroes index a, and jumps if count b is below 1. */                               \
    X(NEXT)   /* Adds 1 to index a, and jumps if it is below count b. */                           \
    X(POLL)   /* Stops if the loop at site b is interrupted. */                                    \
    X(LANES)  /* Runs loop b in the fixed memory from element a. */                                \
    X(RETURN)

enum {
    CODE_BEFORE_FIRST = IR_OP_COUNT - 1,
#define X(name) CODE_##name,
    BYTECODES(X)
#undef X
        CODE_COUNT
};

typedef struct {
    uint32_t code, target, a, b, c;
} instruction;

/* A node with any number of operands, and the registers that hold them. */
typedef struct {
    const ir_node *node;
    const uint32_t *registers;
} bytecode_site;

typedef struct {
    uint32_t number;
    kernel_operand value;
} preset;

/* The arguments are the first registers. */
struct evaluator_routine {
    LIST(instruction) code;
    LIST(bytecode_site) sites;
    LIST(preset) presets;
    LIST(const blocks_loop *) loops;
    uint32_t argument_count, register_count;
    uint32_t most_site_operands;
    int64_t fixed_count; /* The size of the memory for buffers with fixed places. */
};
