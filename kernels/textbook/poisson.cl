// One Jacobi sweep for Poisson's equation on an n x n grid of spacing h, with a fixed boundary.

__kernel void relax(__global float *u, __global float *next, __global float *f, float h, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1) {
        float around = u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1];
        next[i * n + j] = 0.25f * (around + h * h * f[i * n + j]);
    }
}
