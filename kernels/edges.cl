// Edge strength of a picture. Borders repeat the nearest pixel.

#define RADIUS 4

// A Gaussian with a sigma of 1.4, from its centre outwards.
__constant float WEIGHTS[RADIUS + 1] = {
    0.28525234f, 0.22102419f, 0.10281858f, 0.02871604f, 0.00481503f,
};

float pixel(__global const float *image, int x, int y, int w, int h) {
    return image[(size_t)clamp(y, 0, h - 1) * w + clamp(x, 0, w - 1)];
}

__kernel void luma(__global const uchar *rgb, __global float *grey) {
    size_t i = get_global_id(0);
    grey[i] = dot(convert_float3(vload3(i, rgb)), (float3)(0.299f, 0.587f, 0.114f));
}

// Blurs along one axis: (dx, dy) is (1, 0) or (0, 1).
__kernel void blur(__global const float *in, __global float *out, int w, int h, int dx, int dy) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    float sum = 0;
    for (int k = -RADIUS; k <= RADIUS; k++)
        sum += WEIGHTS[abs(k)] * pixel(in, x + k * dx, y + k * dy, w, h);
    out[(size_t)y * w + x] = sum;
}

// The slope along (dx, dy). Differences come first, so that a flat picture gives exactly zero.
__kernel void sobel(__global const float *in, __global float *out, int w, int h, int dx, int dy) {
    int x = get_global_id(0), y = get_global_id(1);
    if (x >= w || y >= h) return;
    float sum = 0;
    for (int k = -1; k <= 1; k++) {
        int cx = x + k * dy, cy = y + k * dx;
        sum += (k ? 1 : 2) * (pixel(in, cx + dx, cy + dy, w, h) - pixel(in, cx - dx, cy - dy, w, h));
    }
    out[(size_t)y * w + x] = sum;
}

__kernel void magnitude(__global const float *dx, __global const float *dy, __global float *out) {
    size_t i = get_global_id(0);
    out[i] = sqrt(dx[i] * dx[i] + dy[i] * dy[i]);
}

// Each work-group writes the largest of its share of n values, none of which is negative.
__kernel void maximum(__global const float *in, ulong n, __global float *out, __local float *best) {
    size_t me = get_local_id(0);
    float mine = 0;
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0)) mine = fmax(mine, in[i]);
    best[me] = mine;
    for (size_t active = get_local_size(0) / 2; active > 0; active /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < active) best[me] = fmax(best[me], best[me + active]);
    }
    if (me == 0) out[get_group_id(0)] = best[0];
}

__kernel void scale(__global const float *in, __global const float *peak, __global uchar *out) {
    size_t i = get_global_id(0);
    out[i] = peak[0] > 1e-6f ? convert_uchar_sat_rte(in[i] * (255 / peak[0])) : 0;
}
