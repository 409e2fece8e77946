// One step of heat diffusion on an n x n plate with fixed edges, whose centre is heated in pulses.

__kernel void warm(__global float *u, __global float *next, int step, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1) {
        float around = u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] + u[i * n + j + 1];
        float pulse = i == n / 2 && j == n / 2 && step % 8 < 3 ? 1.0f : 0.0f;
        next[i * n + j] = 0.5f * u[i * n + j] + 0.125f * around + pulse;
    }
}
