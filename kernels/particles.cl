// Particles in a plane. Each has two numbers in `x` and in `v`, and feels those nearer than 1.

// Lists up to `room` neighbours of each particle, and finds the `most` that any has.
__kernel void find_neighbours(__global const REAL *x, uint room, __global uint *near,
                              __global uint *counts, __global uint *most) {
    size_t i = get_global_id(0), n = get_global_size(0);
    uint count = 0;
    for (size_t j = 0; j < n; j++) {
        REAL dx = x[2 * j] - x[2 * i], dy = x[2 * j + 1] - x[2 * i + 1];
        REAL square = dx * dx + dy * dy;
        if (square > 0 && square < 1) {
            if (count < room) near[count * n + i] = j;
            count++;
        }
    }
    counts[i] = min(count, room);
    atomic_max(most, count);
}

__kernel void drift(__global const REAL *v, REAL dt, __global REAL *x) {
    x[get_global_id(0)] += dt * v[get_global_id(0)];
}
