// Step k of A = Q R by modified Gram-Schmidt, for n x n matrices stored by rows. A is used up.

__kernel void column_norm(__global float *a, __global float *r, int k, int n) {
    if (get_global_id(0) == 0) {
        r[k * n + k] = 0;
        for (int i = 0; i < n; i++) r[k * n + k] += a[i * n + k] * a[i * n + k];
        r[k * n + k] = sqrt(r[k * n + k]);
    }
}

__kernel void unit_column(__global float *a, __global float *r, __global float *q, int k, int n) {
    int i = get_global_id(0);
    if (i < n) q[i * n + k] = a[i * n + k] / r[k * n + k];
}

__kernel void project_out(__global float *a, __global float *r, __global float *q, int k, int n) {
    int j = get_global_id(0);
    if (j > k && j < n) {
        r[k * n + j] = 0;
        for (int i = 0; i < n; i++) r[k * n + j] += q[i * n + k] * a[i * n + j];
        for (int i = 0; i < n; i++) a[i * n + j] -= r[k * n + j] * q[i * n + k];
    }
}
