// Vector operations for conjugate gradients.

// y = A x, where A has the given diagonal and -1 on either side of it.
__kernel void apply(__global const float *diagonal, __global const float *x, __global float *y) {
    size_t i = get_global_id(0), n = get_global_size(0);
    y[i] = diagonal[i] * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < n ? x[i + 1] : 0);
}

// y = a x + b y
__kernel void combine(float a, __global const float *x, float b, __global float *y) {
    size_t i = get_global_id(0);
    y[i] = a * x[i] + b * y[i];
}

// Each work-group writes its share of the dot product.
__kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void products(__global const float *x, __global const float *y, uint n, __global float *shares) {
    __local float sums[GROUP];
    size_t me = get_local_id(0);
    float sum = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i] * y[i];
    sums[me] = sum;
    for (size_t active = GROUP / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) sums[me] += sums[me + active];
    }
    if (me == 0) shares[get_group_id(0)] = sums[0];
}
