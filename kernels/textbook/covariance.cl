// The sample covariance of n variables. Each of the m rows of x is one observation.

__kernel void column_means(__global float *x, __global float *mean, int m, int n) {
    int j = get_global_id(0);
    if (j < n) {
        mean[j] = 0;
        for (int s = 0; s < m; s++) mean[j] += x[s * n + j];
        mean[j] /= m;
    }
}

__kernel void centre(__global float *x, __global float *mean, int m, int n) {
    int j = get_global_id(0), s = get_global_id(1);
    if (s < m && j < n) x[s * n + j] -= mean[j];
}

// The matrix is symmetric, so only its upper half is summed.
__kernel void covary(__global float *x, __global float *cov, int m, int n) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i <= j && j < n) {
        cov[i * n + j] = 0;
        for (int s = 0; s < m; s++) cov[i * n + j] += x[s * n + i] * x[s * n + j];
        cov[i * n + j] /= m - 1;
        cov[j * n + i] = cov[i * n + j];
    }
}
