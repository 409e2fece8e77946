// What a driver would supply: the built-in functions that the generated kernels call.
#define BUILT_IN __attribute__((overloadable))

BUILT_IN int2 vload2(size_t at, const global int *p) { return (int2)(p[2 * at], p[2 * at + 1]); }
BUILT_IN void vstore2(int2 v, size_t at, global int *p) { p[2 * at] = v.x; p[2 * at + 1] = v.y; }
BUILT_IN int atomic_inc(volatile global int *p) { return (*p)++; }
BUILT_IN float frexp(float x, global int *exponent) { *exponent = 1; return x / 2; }
