// C += alpha A A^T, where C is n x n and A is n x rank.

__kernel void rank_update(__global float *a, __global float *c, float alpha, int n, int rank) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i < n && j < n) {
        for (int k = 0; k < rank; k++) c[i * n + j] += alpha * a[i * rank + k] * a[j * rank + k];
    }
}
