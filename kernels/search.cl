// Gives the next level to each unreached neighbour of a vertex on this level. The edges of vertex v
// are targets[starts[v]] up to targets[starts[v + 1]].
__kernel void expand(__global const uint *starts, __global const uint *targets,
                     __global uint *levels, uint level, __global uint *grew) {
    size_t v = get_global_id(0);
    if (atomic_or(&levels[v], 0) != level) return;
    for (uint edge = starts[v]; edge < starts[v + 1]; edge++)
        if (atomic_min(&levels[targets[edge]], level + 1) > level + 1) atomic_xchg(grew, 1);
}
