// One leapfrog step of the wave equation in a cube of n^3 points with fixed walls. The next field
// replaces the previous one.

#define AT(i, j, k) (((i) * n + (j)) * n + (k))

__kernel void leapfrog(__global float *u, __global float *previous, float courant, int n) {
    int k = get_global_id(0), j = get_global_id(1), i = get_global_id(2);
    if (i > 0 && i < n - 1 && j > 0 && j < n - 1 && k > 0 && k < n - 1) {
        float laplacian = u[AT(i - 1, j, k)] + u[AT(i + 1, j, k)] + u[AT(i, j - 1, k)]
                        + u[AT(i, j + 1, k)] + u[AT(i, j, k - 1)] + u[AT(i, j, k + 1)]
                        - 6 * u[AT(i, j, k)];
        previous[AT(i, j, k)] =
            2 * u[AT(i, j, k)] - previous[AT(i, j, k)] + courant * courant * laplacian;
    }
}
