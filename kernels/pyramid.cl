// A linear sampler at the corner where four pixels meet gives their mean.
__kernel void halve(read_only image2d_t large, write_only image2d_t small, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(small, at, read_imagef(large, sampler, convert_float2(2 * at + 1)));
}
