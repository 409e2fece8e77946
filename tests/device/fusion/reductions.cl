#define GROUP 16

kernel void square(global const float *x, global float *t, int n) {
    int i = get_global_id(0);
    if (i >= n) return;
    t[i] = x[i] * x[i];
}

float add_up(local float *tile, float own) {
    uint lane = get_local_id(0);
    tile[lane] = own;
    for (uint rest = get_local_size(0) / 2; rest > 0; rest /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < rest) tile[lane] += tile[lane + rest];
    }
    return tile[lane];
}

kernel void sum(global const float *t, global float *sums, local float *tile, int n) {
    int i = get_global_id(0);
    float total = add_up(tile, i < n ? t[i] + 0.1f : 0);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void share(global const float *t, global float *shares) {
    local float tile[GROUP], total;
    int lane = get_local_id(0), i = get_group_id(0) * GROUP + lane;
    float own = add_up(tile, t[i]);
    if (lane == 0) total = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    shares[i] = t[i] * total;
}

kernel void count(global const float *t, global int *large) {
    local int found;
    if (get_local_id(0) == 0) found = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t[get_global_id(0)] > 0.1f) atomic_inc(&found);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == 0) atomic_add(large, found);
}

// These only look as if they could follow a producer.
kernel void sum_pairs(global const float *t, global float *sums, local float *tile) {
    size_t i = get_group_id(0) * get_local_size(0) * 2 + get_local_id(0);
    float total = add_up(tile, t[i] + t[i + get_local_size(0)]);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

kernel void sum_some(global const float *t, global float *sums, local float *tile) {
    if (get_group_id(0) == 1) return;
    float total = add_up(tile, t[get_global_id(0)]);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

kernel void from_leader(global const float *t, global float *y) {
    local int chosen;
    if (get_local_id(0) == 0) chosen = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = t[chosen];
}
