// Kernels as an expert writes them, which leave an optimiser nothing to gain.

#define SIDE 16
#define WIDTH 256

// C = A B, where SIDE divides n.
__kernel __attribute__((reqd_work_group_size(SIDE, SIDE, 1)))
void tiled_product(__global const float *restrict a, __global const float *restrict b,
                   __global float *restrict c, int n) {
    __local float left[SIDE][SIDE], right[SIDE][SIDE];
    const int x = get_local_id(0), y = get_local_id(1);
    const int j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int start = 0; start < n; start += SIDE) {
        left[y][x] = a[i * n + start + x];
        right[y][x] = b[(start + y) * n + j];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < SIDE; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[i * n + j] = sum;
}

__kernel void triad(__global const float4 *restrict x, __global const float4 *restrict y,
                    __global float4 *restrict z, float scale) {
    const size_t i = get_global_id(0);
    z[i] = x[i] + scale * y[i];
}

// Each work-group writes the sum of its share of n vectors.
__kernel __attribute__((reqd_work_group_size(WIDTH, 1, 1)))
void tree_sum(__global const float4 *restrict x, __global float *restrict sums, int n) {
    __local float partial[WIDTH];
    const int me = get_local_id(0);
    float4 mine = 0;
    for (int i = get_global_id(0); i < n; i += get_global_size(0)) mine += x[i];
    partial[me] = (mine.x + mine.y) + (mine.z + mine.w);
    for (int active = WIDTH / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) partial[me] += partial[me + active];
    }
    if (me == 0) sums[get_group_id(0)] = partial[0];
}
