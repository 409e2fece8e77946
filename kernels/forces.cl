// How strongly two particles at the distance `r` attract each other. The host appends it.
REAL attraction(REAL r);

__kernel void accelerate(__global const REAL *x, __global const uint *near,
                         __global const uint *counts, REAL dt, __global REAL *v) {
    size_t i = get_global_id(0), n = get_global_size(0);
    REAL ax = 0, ay = 0;
    for (uint k = 0; k < counts[i]; k++) {
        size_t j = near[k * n + i];
        REAL dx = x[2 * j] - x[2 * i], dy = x[2 * j + 1] - x[2 * i + 1];
        REAL r = sqrt(dx * dx + dy * dy), pull = attraction(r) / r;
        ax += pull * dx;
        ay += pull * dy;
    }
    v[2 * i] += dt * ax;
    v[2 * i + 1] += dt * ay;
}
