// Every work-item function, in a kernel and in a function that stays one.
__attribute__((noinline)) ulong place(uint d) {
    return get_global_id(d) + get_global_size(d) + get_work_dim();
}
kernel void places(global ulong *out) {
    out[0] = get_global_id(0), out[1] = get_global_size(1), out[2] = get_global_offset(2);
    out[3] = get_group_id(1), out[4] = get_num_groups(2), out[5] = get_work_dim();
    out[6] = get_local_id(0), out[7] = get_local_size(1);
}
kernel void calls(global ulong *out, uint d) { out[get_global_id(0)] = place(d); }
