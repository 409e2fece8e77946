// The benchmark's kernels. They also compile as CUDA, given a few macros.

// Indexing by local id keeps these two from being fused.
__kernel void tick(__global float *a, __global const float *b, float scale) {
    a[get_local_id(0)] += b[get_local_id(0)] * scale;
}

__kernel void spin(__global float *a, int rounds) {
    float x = a[get_local_id(0)];
    for (int round = 0; round < rounds; round++) x = x * 0.99999994f + 0.001f;
    a[get_local_id(0)] = x;
}

// 64 different element-wise kernels, map00 to map77.
#define MAP(p, q)                                                                \
    __kernel void map##p##q(__global const float *in, __global float *out, int n) { \
        int i = get_global_id(0);                                                \
        if (i < n) out[i] = in[i] * (0.96f + 0.01f * p) + (0.001f + 0.002f * q); \
    }
#define MAPS(p) MAP(p, 0) MAP(p, 1) MAP(p, 2) MAP(p, 3) MAP(p, 4) MAP(p, 5) MAP(p, 6) MAP(p, 7)
MAPS(0) MAPS(1) MAPS(2) MAPS(3) MAPS(4) MAPS(5) MAPS(6) MAPS(7)

// Reading from the far end keeps these three from being fused.
__kernel void mirror(__global const float *in, __global float *out, int n) {
    int i = get_global_id(0);
    out[i] = 0.5f * in[n - 1 - i] + 0.25f;
}

__kernel void add_mirrored(__global const float *in, __global float *out, int n) {
    int i = get_global_id(0);
    out[i] += in[n - 1 - i];
}

__kernel void turn(__global const float *in, __global float *out, int n, float step) {
    int i = get_global_id(0);
    out[i] = in[n - 1 - i] + step;
}
