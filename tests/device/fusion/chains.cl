#define KERNEL(name) __kernel void name(__global const uint *in, __global uint *out, uint n)

// These touch both buffers at their own id only.
KERNEL(guarded) { int i = get_global_id(0); if (i < n) out[i] = in[i] * 3 + 1; }
KERNEL(early_return) { size_t i = get_global_id(0); if (i >= n) return; out[i] = in[i] ^ in[i] >> 5; }
KERNEL(in_place) { const uint i = (uint)get_global_id(0); if (i < n) out[(i)] += in[i]; }
KERNEL(looping) { size_t i = get_global_id(0); for (int k = 0; k < 3; k++) out[i] = out[i] * 5 + in[i]; }

// These only look as if they did.
uint neighbour(__global const uint *p, uint i, uint n) { return p[(i + 1) % n]; }
KERNEL(gather) { uint i = get_global_id(0); if (i < n) out[i] = in[n - 1 - i]; }
KERNEL(moved_index) { uint i = get_global_id(0); if (++i < n) out[i - 1] = in[i]; }
KERNEL(moved_pointer) { uint i = get_global_id(0); in += 1; if (i + 1 < n) out[i] = in[i]; }
KERNEL(by_helper) { uint i = get_global_id(0); if (i < n) out[i] = neighbour(in, i, n); }
KERNEL(by_address) { uint i = get_global_id(0); if (i + 1 < n) out[i] = (&in[i])[1]; }
KERNEL(shadowed) { uint i = get_global_id(0), j = i; if (i < n) { uint i = j / 2; out[j] = in[i]; } }
KERNEL(narrow_index) { uchar i = get_global_id(0); out[get_global_id(0)] = in[i]; }
KERNEL(scatter) { uint i = get_global_id(0); if (i < n) out[n - 1 - i] = in[i] + 9; }

// Only the first of these can take several items to a work-item.
uint own_id(void) { return get_global_id(0); }
KERNEL(unguarded) { out[get_global_id(0)] += get_global_id(0); }
KERNEL(asks_size) { out[get_global_id(0)] += get_global_size(0); }
KERNEL(asks_in_helper) { out[get_global_id(0)] += own_id(); }
