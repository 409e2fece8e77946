// One step of heat diffusion on an insulated plate whose centre is heated in pulses.

float cell(__global const float *field, int x, int y, int w, int h) {
    return field[clamp(y, 0, h - 1) * w + clamp(x, 0, w - 1)];
}

// `tile` holds the work-group's cells and a border of one.
__kernel void diffuse(__global const float *now, __global float *next, int w, int h, uint step,
                      __local float *tile) {
    const int side = TILE + 2;
    int x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);
    for (int i = ly * TILE + lx; i < side * side; i += TILE * TILE)
        tile[i] = cell(now, x - lx - 1 + i % side, y - ly - 1 + i / side, w, h);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (x >= w || y >= h) return;
    int me = (ly + 1) * side + lx + 1;
    float around = tile[me - 1] + tile[me + 1] + tile[me - side] + tile[me + side];
    float pulse = x == w / 2 && y == h / 2 && step % 8 < 3 ? 1.0f : 0.0f;
    next[y * w + x] = 0.5f * tile[me] + 0.125f * around + pulse;
}
