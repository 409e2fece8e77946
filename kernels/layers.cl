// One group of 64 for each row. No wrapper can call it, so its views are sub-buffers.
__attribute__((reqd_work_group_size(64, 1, 1)))
__kernel void project(__global const float *w, __global const float *x, int n, __global float *y) {
    __local float sums[64];
    int row = get_group_id(0), me = get_local_id(0);
    float sum = 0;
    for (int i = me; i < n; i += 64) sum += w[row * n + i] * x[i];
    sums[me] = sum;
    for (int half_ = 32; half_ > 0; half_ /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < half_) sums[me] += sums[me + half_];
    }
    if (me == 0) y[row] = sums[0];
}

__kernel void gate(__global const float *a, __global const float *b, __global float *y) {
    int i = get_global_id(0);
    y[i] = b[i] * a[i] / (1 + fabs(a[i]));
}

__kernel void settle(__global const float *change, __global const float *bias, float keep,
                     __global float *x) {
    int i = get_global_id(0);
    x[i] = keep * x[i] + change[i] + bias[i];
}
