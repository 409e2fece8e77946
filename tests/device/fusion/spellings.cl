// One stage ends with a product and the next starts with a sum, which a compiler would like to merge.
#define F(value) (((value) + 0.3f) * 1.7f)
#define KERNEL(name) kernel void name(global const float *in, global float *out, int w, int h)
#define XY int x = get_global_id(0), y = get_global_id(1)

constant int ROW = 16;

KERNEL(plain) { size_t i = get_global_id(0); out[i] = F(in[i]); }
KERNEL(by_group) { int i = get_group_id(0) * get_local_size(0) + get_local_id(0); out[i] = F(in[i]); }
KERNEL(by_block) { int i = get_group_id(0) * 16 + get_local_id(0); out[i] = F(in[i]); }
KERNEL(later) { int i; if (w < 0) return; i = get_global_id(0); out[i] = F(in[i]); }
KERNEL(moved) { int i = get_global_id(0); in += i; global float *to = &out[i]; *to = F(*in); }
KERNEL(in_fours) { int i = get_global_id(0); vstore4(F(vload4(i, in)), 0, out + 4 * i); }
KERNEL(interleaved) { for (int c = 0; c < h; c++) out[get_global_id(0) * w + c] = F(in[get_global_id(0) * w + c]); }

KERNEL(planes) {
    int i = get_global_id(0);
    if (i >= w) return;
    for (int z = 0; z < h; ++z) out[z * w + i] = F(in[z * w + i]);
}
KERNEL(two_planes) { int i = get_global_id(0); out[i] = F(in[i]); out[w + i] = F(in[w + i]); }
KERNEL(walking) {
    in += get_global_id(0), out += get_global_id(0);
    for (int z = 0; z < h; z++, in += w, out += w) *out = F(*in);
}
KERNEL(striding) { for (int i = get_global_id(0); i < w * h; i += get_global_size(0)) out[i] = F(in[i]); }
KERNEL(striding_by) { for (int i = get_global_id(0); i < 1000; i += w) out[i] = F(in[i]); }
KERNEL(striding_while) {
    uint i = get_global_id(0);
    while (i < w * h) {
        if (i % 3) { out[i] = F(in[i]); }
        i += get_num_groups(0) * get_local_size(0);
    }
}

KERNEL(guarded) { XY; if (x < w && y < h) out[y * w + x] = F(in[y * w + x]); }
KERNEL(returning) { XY; if (x > w - 1 || y >= h) return; int i = x + w * y; out[i] = F(in[i]); }
KERNEL(unguarded) { XY; out[y * w + x] = F(in[y * w + x]); }
KERNEL(by_size) { XY; size_t i = y * get_global_size(0) + x; out[i] = F(in[i]); }
KERNEL(by_literal) { XY; out[y * ROW + x] = F(in[(y << 4) + x]); }
KERNEL(by_constant) { XY; out[y * WIDTH + x] = F(in[y * WIDTH + x]); }
KERNEL(by_bytes) {
    XY;
    if (x < w) {
        int at = mad24(y, w * 4, x * (int)sizeof(float));
        global const char *bytes = (global const char *)in;
        *(global float *)((global char *)out + at) = F(*(global const float *)(bytes + at));
    }
}
KERNEL(volume) {
    XY, z = get_global_id(2);
    if (x < w && y < h) out[(z * h + y) * w + x] = F(in[z * w * h + y * w + x]);
}

// These only look as if they kept to their own elements.
KERNEL(transposed) { XY; if (x < w && y < h) out[y * w + x] = F(in[x * h + y]); }
KERNEL(row_below) { XY; if (x < w && y < h) out[y * w + x] = F(in[(y + 1) * w + x]); }
KERNEL(only_x) { XY; out[x] = F(in[x]); }
KERNEL(changed) { int i = get_global_id(0), own = i; if (i % 2) i--; out[own] = F(in[i]); }
KERNEL(window) { int i = get_global_id(0); for (int k = 0; k < 2; k++) out[i] += F(in[i + k]); }
KERNEL(wrapping) { uint i = get_global_id(0) * (uint)w * (uint)h; out[i] = F(in[i]); }
KERNEL(vain_guard) { XY; if ((uint)x < (uint)h - 1) out[y * w + x] = F(in[y * w + x]); }
