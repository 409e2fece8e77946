// Replays a CUDA Graph of the benchmark's kernels, and prints the time of each replay in
// microseconds. The file `data` holds its input, and then the output of one replay.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define __kernel __attribute__((global))
#define __global
#define __local
#define get_local_id(axis) (axis ? threadIdx.y : threadIdx.x)
#define get_global_id(axis) ((axis ? blockIdx.y * blockDim.y : blockIdx.x * blockDim.x) + get_local_id(axis))
#include "bench.cl"

// `diffuse` becomes a function, for a kernel that gives it its tile.
#undef __kernel
#define __kernel __attribute__((device))
#define clamp(x, low, high) min(max(x, low), high)
#define barrier(fences) __syncthreads()
#define TILE 16
#include "heat.cl"

__attribute__((global)) void heat(const float *now, float *next, int w, int h, unsigned step) {
    __shared__ float tile[(TILE + 2) * (TILE + 2)];
    diffuse(now, next, w, h, step, tile);
}

#define EIGHT(p) map##p##0, map##p##1, map##p##2, map##p##3, map##p##4, map##p##5, map##p##6, map##p##7

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(status));
    exit(1);
}

int main(int, char **arguments) {
    const int capacity = 128 * 256;
    std::vector<float> data(capacity);
    FILE *file = fopen("data", "r+b");
    const int n = fread(data.data(), sizeof(float), capacity, file);
    float *input, *output, *spare;
    for (float **buffer : {&input, &output, &spare}) {
        check(cudaMalloc(buffer, capacity * sizeof(float)));
        check(cudaMemcpy(*buffer, data.data(), n * sizeof(float), cudaMemcpyHostToDevice));
    }

    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    const std::string name = arguments[1];
    if (name == "turns") {
        for (int i = 0; i < 1000; i++)
            turn<<<n / 256, 256, 0, stream>>>(i % 2 ? spare : output, i % 2 ? output : spare, n, 0.001f);
    } else if (name == "heat") {
        const dim3 groups(64 / TILE, 64 / TILE), group(TILE, TILE);
        for (int i = 0; i < 10000; i++)
            heat<<<groups, group, 0, stream>>>(i % 2 ? spare : output, i % 2 ? output : spare, 64, 64, i);
    } else if (name == "branches") {
        cudaEvent_t fork, join;
        for (cudaEvent_t *event : {&fork, &join}) check(cudaEventCreate(event));
        check(cudaEventRecord(fork, stream));
        for (int branch = 0; branch < 16; branch++) {
            cudaStream_t side;
            check(cudaStreamCreate(&side));
            check(cudaStreamWaitEvent(side, fork));
            float *own = branch == 0 ? output : spare + branch * n;
            for (int i = 0; i < 4; i++) spin<<<1, n, 0, side>>>(own, atoi(arguments[2]));
            check(cudaEventRecord(join, side));
            check(cudaStreamWaitEvent(stream, join));
        }
    } else if (name == "chain") {
        for (int i = 0; i < 1000; i++) tick<<<1, n, 0, stream>>>(output, input, 1.0f);
    } else {
        void (*maps[])(const float *, float *, int) = {
            EIGHT(0), EIGHT(1), EIGHT(2), EIGHT(3), EIGHT(4), EIGHT(5), EIGHT(6), EIGHT(7)};
        for (int i = 0; i < 64; i++) {
            const float *from = i == 0 ? input : i % 2 ? spare : output;
            maps[i]<<<n / 256, 256, 0, stream>>>(from, i % 2 ? output : spare, n);
        }
    }
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&instance, graph, 0));

    for (int round = -6; round < 101; round++) {
        auto start = std::chrono::steady_clock::now();
        check(cudaGraphLaunch(instance, stream));
        check(cudaStreamSynchronize(stream));
        std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
        if (round >= 0) printf("%f\n", elapsed.count());
        if (round == -6) check(cudaMemcpy(data.data(), output, n * sizeof(float), cudaMemcpyDeviceToHost));
    }
    rewind(file);
    fwrite(data.data(), sizeof(float), n, file);
    return fclose(file);
}
