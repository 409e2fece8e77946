// One pass of a stable radix sort. A work-item owns CHUNK keys, and one counter for each digit.

#define DIGITS (1 << BITS)
#define DIGIT(key) ((key) >> shift & (DIGITS - 1))
#define COUNTER(digit) ((digit) * get_global_size(0) + get_global_id(0))

__kernel void count(__global const uint *keys, uint n, uint shift, __global uint *counts) {
    uint mine[DIGITS] = {0}, start = get_global_id(0) * CHUNK;
    for (uint i = start; i < start + min(n - start, (uint)CHUNK); i++) mine[DIGIT(keys[i])]++;
    for (uint digit = 0; digit < DIGITS; digit++) counts[COUNTER(digit)] = mine[digit];
}

// `ends` is the running sum of the counts, so each digit's keys are placed from the last.
__kernel void scatter(__global const uint *keys, uint n, uint shift, __global const uint *ends,
                      __global uint *sorted) {
    uint next[DIGITS], start = get_global_id(0) * CHUNK;
    for (uint digit = 0; digit < DIGITS; digit++) next[digit] = ends[COUNTER(digit)];
    for (uint i = start + min(n - start, (uint)CHUNK); i-- > start;)
        sorted[--next[DIGIT(keys[i])]] = keys[i];
}
