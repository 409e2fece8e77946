// Work that takes as long as one likes, and whose result depends on all of it.

uint churned(uint x, uint rounds) {
    for (uint round = 0; round < rounds; round++) x = (x ^ x >> 7) * 747796405u + round;
    return x;
}

// Indexing by work-group keeps these from being fused, so each stage is a launch of its own.
#define MINE (get_group_id(0) * get_local_size(0) + get_local_id(0))

__kernel void churn(__global uint *x, uint rounds) { x[MINE] = churned(x[MINE], rounds); }

__kernel void churn_from(uint start, __global uint *x, uint rounds) {
    x[MINE] = churned(start, rounds);
}
