kernel void set(global uint *x, uint value) { x[get_global_id(0)] = value; }

kernel void add(global uint *x, uint amount) { x[get_global_id(0)] += amount; }

kernel void twice(global const uint *x, global uint *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)] + 1;
}

kernel void accumulate(global const uint *x, global uint *sum) {
    sum[get_global_id(0)] += x[get_global_id(0)];
}

// With `restrict`, a compiler would keep the first load.
kernel void reload(global const uint *x, global uint *y) {
    size_t i = get_global_id(0);
    y[i] = x[i] + 1;
    y[i] += 3 * x[i];
}

kernel void add_or_one(global const uint *x, global uint *sum) {
    sum[get_global_id(0)] += x ? x[get_global_id(0)] : 1;
}

kernel void set_if_there(global uint *x, uint value) {
    if (x) x[get_global_id(0)] = value;
}

kernel void bytes(global const char *from, global char *to) {
    to[get_global_id(0)] = from[get_global_id(0)];
}

kernel void negate(global int *x) { x[get_global_id(0)] = -x[get_global_id(0)]; }

kernel void halve(global float *x) { x[get_global_id(0)] *= 0.5f; }

kernel void add_four(global uint4 *x) { x[get_global_id(0)] += (uint4)(1, 2, 3, 4); }

kernel void look_up(constant uint *table, global uint *y) {
    y[get_global_id(0)] = table[get_global_id(0)];
}

// No wrapper can call it, since it declares `__local` memory.
__attribute__((reqd_work_group_size(8, 1, 1)))
kernel void reverse_eights(global const uint *x, global uint *y) {
    local uint kept[8];
    kept[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    y[get_global_id(0)] = kept[7 - get_local_id(0)];
}

__attribute__((reqd_work_group_size(8, 1, 1)))
kernel void reverse_through(global const uint *x, global uint *y, local uint *kept) {
    kept[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    y[get_global_id(0)] = kept[7 - get_local_id(0)];
}

kernel void describe(global uint *x, uint width) {
    size_t at = get_global_id(1) * width + get_global_id(0);
    x[at] += 1 + 10 * get_global_offset(0) + 1000 * get_global_size(0) + 100000 * get_global_size(1);
}

kernel void number_groups(global uint *x) { x[get_global_id(0)] = 1 + get_group_id(0); }

kernel void shrink(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, 2 * at) + 1);
}

kernel void blend(global const uint *x, global uint *y, uint salt) {
    y[get_global_id(0)] = 31 * y[get_global_id(0)] + 7 * x[get_global_id(0)] + salt;
}

kernel void first_id(global ulong *id) { *id = get_global_id(0); }

kernel void store_then_load(global uint *wide, global uint *narrow) {
    local uint seen;
    narrow[0] = 7;
    seen = wide[1024];
    narrow[1] = seen + 1;
}
