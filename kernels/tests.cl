// Kernels for the tests. One that takes `delay` dawdles before it touches memory, so that a missing
// edge shows.

#define I get_global_id(0)

void dawdle(uint delay) {
    for (volatile uint i = 0; i < delay; i++) {}
}

__kernel void set(__global uint *x, uint value, uint delay) { dawdle(delay); x[I] = value; }
__kernel void pass(__global const uint *from, __global uint *to, uint delay) { dawdle(delay); to[I] = from[I]; }
__kernel void pass_without_const(__global uint *from, __global uint *to) { to[I] = from[I]; }
__kernel void add(__global uint *x, uint amount) { x[I] += amount; }
__kernel void iota(__global uint *x) { x[I] = I; }

// Not commutative, so that the result depends on the order of stages.
__kernel void blend(__global const uint *a, __global uint *x, uint salt, uint delay) {
    dawdle(delay);
    x[I] = x[I] * 31 + a[I] * 7 + salt;
}

// Never fused with the stage that feeds it.
__kernel void rotate_left(__global const uint *from, __global uint *to) {
    to[I] = from[(I + 1) % get_global_size(0)];
}

__kernel void reverse_groups(__global uint *x, __local uint *tile) {
    tile[get_local_id(0)] = x[I];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[I] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
