// One level of a Brent-Kung scan: from `first` on, every (2 * stride)th element takes in the one
// `stride` to its left.
__kernel void add_left(__global uint *x, uint first, uint stride) {
    size_t i = first + get_global_id(0) * 2 * stride;
    x[i] += x[i - stride];
}
