// A^T A x, the operator of the normal equations, for an m x n matrix stored by rows.

__kernel void forward(__global float *a, __global float *x, __global float *ax, int m, int n) {
    int i = get_global_id(0);
    if (i < m) {
        ax[i] = 0;
        for (int j = 0; j < n; j++) ax[i] += a[i * n + j] * x[j];
    }
}

__kernel void back(__global float *a, __global float *ax, __global float *y, int m, int n) {
    int j = get_global_id(0);
    if (j < n) {
        y[j] = 0;
        for (int i = 0; i < m; i++) y[j] += a[i * n + j] * ax[i];
    }
}
