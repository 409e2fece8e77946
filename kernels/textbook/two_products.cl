// The product of a rows x inner matrix and an inner x columns one.

__kernel void multiply(__global float *left, __global float *right, __global float *product,
                       int rows, int inner, int columns) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i < rows && j < columns) {
        product[i * columns + j] = 0;
        for (int k = 0; k < inner; k++)
            product[i * columns + j] += left[i * inner + k] * right[k * columns + j];
    }
}
