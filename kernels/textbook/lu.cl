// Step k of Gaussian elimination, in place and with no pivoting. The ranges cover what is left of
// the matrix.

__kernel void multipliers(__global float *a, int k, int n) {
    int i = k + 1 + get_global_id(0);
    if (i < n) a[i * n + k] /= a[k * n + k];
}

__kernel void eliminate(__global float *a, int k, int n) {
    int j = k + 1 + get_global_id(0), i = k + 1 + get_global_id(1);
    if (i < n && j < n) a[i * n + j] -= a[i * n + k] * a[k * n + j];
}
