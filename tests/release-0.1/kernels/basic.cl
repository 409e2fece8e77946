#include "index.h"

kernel void iota(global uint *x) { x[I] = I; }

kernel void add(global uint *x, uint amount) { x[I] += amount; }

kernel void times(global const uint *x, uint factor, global uint *y) { y[I] = x[I] * factor; }

kernel void put(global long *x, uint place, long value) { x[place] = value; }
