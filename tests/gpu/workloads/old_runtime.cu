// For linking with the runtime of CUDA 11.8 or 12: 512 launches, and 20 replays of a graph of 10.
#include <cstdio>

// nvcc 13 turns <<<>>> into these two calls, where earlier releases called cudaLaunchKernel.
extern "C" cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *function)
{
    *kernel = (cudaKernel_t)function;
    return cudaSuccess;
}

extern "C" cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block,
                                          void **arguments, size_t shared, cudaStream_t stream)
{
    return cudaLaunchKernel((const void *)kernel, grid, block, arguments, shared, stream);
}

__global__ void launched(int *counter)
{
    ++*counter;
}

__global__ void replayed(int *counter)
{
    ++*counter;
}

int main()
{
    int *counter = nullptr, total = 0;
    cudaStream_t stream = nullptr;
    cudaMalloc(&counter, sizeof total);
    cudaMemset(counter, 0, sizeof total);
    cudaStreamCreate(&stream);
    for (int i = 0; i < 512; i++)
        launched<<<1, 1, 0, stream>>>(counter);

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 10; i++)
        replayed<<<1, 1, 0, stream>>>(counter);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&executable, graph, 0);
    for (int i = 0; i < 20; i++)
        cudaGraphLaunch(executable, stream);

    cudaMemcpy(&total, counter, sizeof total, cudaMemcpyDeviceToHost);
    printf("%d kernels ran: %s\n", total, cudaGetErrorString(cudaGetLastError()));
    return total == 512 + 20 * 10 ? 0 : 1;
}
