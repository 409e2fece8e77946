// Kernels with no bounds check, which are launched over exactly their data with no local size.

__kernel void brighten(__global const float *in, __global float *out) {
    size_t i = get_global_id(0);
    out[i] = 1.5f * in[i] + 0.25f;
}

__kernel void shade(__global const float *in, __global float *out) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    out[y * width + x] = in[y * width + x] * (0.5f + 0.0001f * y);
}
