typedef struct { char tag; double weight; int ids[3]; } record;
constant float WEIGHTS[3] = {1, 2, 3};
kernel void values(global float *out, char c, short s, float3 v, long4 wide, record r, int i) {
    out[0] = c + s + v.z + wide.w + r.weight + r.ids[i];
}
kernel void spaces(global float *out, constant float *table, local float *a, local int4 *b, int i) {
    local float own[8];
    uint me = get_local_id(0);
    own[me & 7] = a[me] = (i ? table : WEIGHTS)[me], b[me] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[me] = own[i] + a[me ^ 1] + b[me ^ 1].y;
}
kernel __attribute__((reqd_work_group_size(8, 4, 1))) void counts(global int *n, local int *m) {
    atomic_add(n, atomic_inc(m));
}
kernel void prints(global const float *x) { printf("%s; {%.1f} // .const\n", "x", x[0]); }
