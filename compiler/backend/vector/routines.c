#include "compiler/backend/vector/routines.h"

const lanes_routines *lanes_routines_up_to(int width) {
#ifdef __x86_64__
    if (width >= lanes_avx512.width && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return &lanes_avx512;
    if (width >= lanes_avx2.width && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("fma"))
        return &lanes_avx2;
#endif
    (void)width;
    return &lanes_baseline;
}

lanes_maths *lanes_maths_for(const lanes_routines *routines, const ir_node *node) {
    if (!node->detail.is_pooled)
        return routines->maths[node->op];
    return node->op == IR_LOG ? routines->pooled_log : routines->pooled_log1p;
}
