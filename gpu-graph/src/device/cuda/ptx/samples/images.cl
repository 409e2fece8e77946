constant sampler_t NEAREST = CLK_FILTER_NEAREST;
kernel void samples(read_only image2d_t from, sampler_t how, write_only image2d_t to) {
    write_imagef(to, 0, read_imagef(from, how, (int2)0) + read_imagef(from, NEAREST, (int2)1));
}
kernel void doubles(global float *x) { x[get_global_id(0)] *= 2; }
