// x = A^T y, for an n x n matrix stored by rows.

__kernel void apply_transpose(__global float *a, __global float *y, __global float *x, int n) {
    int j = get_global_id(0);
    if (j < n) {
        x[j] = 0;
        for (int i = 0; i < n; i++) x[j] += a[i * n + j] * y[i];
    }
}
