// One step of heat diffusion on an insulated plate: each cell becomes the mean of five.
// No product is added to anything, so every compiler rounds it alike.
__kernel void diffuse(__global const float *now, __global float *next, int w, int h) {
    int x = get_global_id(0), y = get_global_id(1), i = y * w + x;
    float here = now[i];
    float left = x > 0 ? now[i - 1] : here, right = x < w - 1 ? now[i + 1] : here;
    float up = y > 0 ? now[i - w] : here, down = y < h - 1 ? now[i + w] : here;
    next[i] = (here + left + right + up + down) * 0.2f;
}
