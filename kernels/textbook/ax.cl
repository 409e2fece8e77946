// y = A x, for an n x n matrix stored by rows.

__kernel void apply(__global float *a, __global float *x, __global float *y, int n) {
    int i = get_global_id(0);
    if (i < n) {
        y[i] = 0;
        for (int j = 0; j < n; j++) y[i] += a[i * n + j] * x[j];
    }
}
