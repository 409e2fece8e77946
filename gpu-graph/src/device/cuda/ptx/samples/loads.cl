kernel void turn(global const float *restrict in, global float *restrict out, int n, float step) {
    out[get_global_id(0)] = in[n - 1 - get_global_id(0)] + step;
}
// The assembler decides whether this product joins the sum.
kernel void contracts(global const float *restrict in, global float *restrict out) {
    float product = in[0] * in[1];
    out[0] = product;
    if (in[2] > 0) out[1] = product + in[3];
}
