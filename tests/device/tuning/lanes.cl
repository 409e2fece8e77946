// Whether it sees its group depends on a constant of the graph.
kernel void mark(global uint *x) {
#if LANES > 8
    x[get_global_id(0)] += LANES;
#else
    x[get_global_id(0)] += get_local_id(0);
#endif
}
