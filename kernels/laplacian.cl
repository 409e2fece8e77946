// The binomial filter 1 4 6 4 1, by distance from its centre.
__constant float TAPS[3] = {6.0f / 16, 4.0f / 16, 1.0f / 16};

// Blurs a picture of w x h, and keeps every other pixel.
__kernel void reduce(__global const float *fine, int w, int h, __global float *coarse) {
    int x = get_global_id(0), y = get_global_id(1), coarse_w = (w + 1) / 2;
    if (x >= coarse_w || y >= (h + 1) / 2) return;
    float sum = 0;
    for (int dy = -2; dy <= 2; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += TAPS[abs(dx)] * TAPS[abs(dy)]
                 * fine[clamp(2 * y + dy, 0, h - 1) * w + clamp(2 * x + dx, 0, w - 1)];
    coarse[y * coarse_w + x] = sum;
}

// Enlarges the coarse picture to w x h, and mixes it into the fine one.
__kernel void expand(__global const float *coarse, float theirs, __global float *fine, float own,
                     int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), coarse_w = (w + 1) / 2;
    if (x >= w || y >= h) return;
    int left = x / 2, right = min((x + 1) / 2, coarse_w - 1);
    __global const float *above = coarse + y / 2 * coarse_w;
    __global const float *below = coarse + min((y + 1) / 2, (h + 1) / 2 - 1) * coarse_w;
    float enlarged = (above[left] + above[right] + below[left] + below[right]) / 4;
    fine[y * w + x] = own * fine[y * w + x] + theirs * enlarged;
}
