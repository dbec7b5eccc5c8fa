// Ends a capture in each way that fails, and after each marks a window with one kernel.
#include <cstdio>
#include <cuda_profiler_api.h>
#include <thread>

__global__ void marked()
{
}

static cudaStream_t begin()
{
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    return stream;
}

static void end(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaStreamCaptureStatus status;
    cudaError_t result = cudaStreamEndCapture(stream, &graph);
    cudaStreamIsCapturing(stream, &status);
    printf("FACTS {\"result\": %d, \"status\": %d}\n", result, status);
}

static void window()
{
    cudaProfilerStart();
    marked<<<1, 1>>>();
    cudaDeviceSynchronize();
    cudaProfilerStop();
}

int main()
{
    cudaStream_t stream = begin();
    cudaStreamSynchronize(stream);
    end(stream);
    window();

    cudaStream_t branch;
    cudaEvent_t fork;
    int *value;
    cudaMalloc(&value, sizeof *value);
    cudaStreamCreate(&branch);
    cudaEventCreate(&fork);
    stream = begin();
    cudaEventRecord(fork, stream);
    cudaStreamWaitEvent(branch, fork);
    cudaMemsetAsync(value, 0, sizeof *value, branch);
    end(stream);
    window();

    std::thread(end, begin()).join();
    window();
}
