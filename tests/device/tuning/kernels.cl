// It has no guard of its own, and takes its width from the launch.
kernel void number(global uint *x) {
    size_t i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    x[i] += i + get_global_size(1);
}

// With `restrict`, a compiler would load before the store.
kernel void store_then_load(global uint *a, global uint *b) {
    size_t i = get_global_id(0);
    a[i] = 7;
    a[i] += b[i];
}

kernel void add_group_size(global uint *x) { x[get_global_id(0)] += get_local_size(0); }

kernel void stir(global uint *x, uint rounds, uint salt) {
    size_t i = get_global_id(0);
    for (uint round = 0; round < rounds; round++) x[i] = x[i] * 1664525 + (salt ^ round);
}

// It reads its neighbour, so it cannot be fused.
kernel void rotate_by_one(global const uint *from, global uint *to, uint add) {
    size_t i = get_global_id(0);
    to[i] = from[(i + 1) % get_global_size(0)] * 3 + add;
}

// With a `divisor` that is known to be 1, nothing is left of the loop.
kernel void divide(global uint *x, uint rounds, uint divisor) {
    uint value = x[get_global_id(0)];
    for (uint round = 0; round < rounds; round++) value = value / divisor + (divisor - 1) * round;
    x[get_global_id(0)] = value + 1;
}

uint mirrored(local const uint *shared) {
    size_t width = get_local_size(0), last = width * get_local_size(1) - 1;
    return shared[last - width * get_local_id(1) - get_local_id(0)] + width;
}

// Reverses `x` and adds the group's width, both of which only a helper knows.
kernel void mirror(global uint *x, local uint *shared) {
    size_t i = get_local_size(0) * get_local_id(1) + get_local_id(0);
    shared[i] = x[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[i] = mirrored(shared);
}
