#include "step.h"
#ifdef SPOILS
#include "sabotage.h"
#endif
#ifndef EXTRA
#error define EXTRA
#endif
#if FLOATS
typedef float TYPE;
#else
typedef int TYPE;
#endif

kernel void advance(global TYPE *x, global TYPE *y
#ifdef SCALED
                    , TYPE scale
#endif
) {
    TYPE value = x[get_global_id(0)] + STEP;
#ifdef SCALED
    value *= scale;
#endif
    EXTRA;
    y[get_global_id(0)] = value;
}

kernel void spoil(global int *x) {
#ifdef SPOILS
    SPOIL(x);
#endif
}
