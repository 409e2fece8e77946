// One explicit step of the heat equation in a rod whose ends keep their temperature.

__kernel void conduct(__global float *u, __global float *next, float rate, int n) {
    int i = get_global_id(0);
    if (i > 0 && i < n - 1) next[i] = u[i] + rate * (u[i - 1] - 2 * u[i] + u[i + 1]);
}
