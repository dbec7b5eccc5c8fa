// A child opens its parent's memory between two replays of a graph, and copies from it. Then it
// copies between two contexts.
#include <cassert>
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int NODES = 50;
constexpr int SHARED_BYTES = 4096;
constexpr int PEER_BYTES = 8192;

__global__ void idle()
{
}

static void child(int handles)
{
    cudaIpcMemHandle_t handle;
    assert(read(handles, &handle, sizeof handle) == sizeof handle);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < NODES; i++)
        idle<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiateWithFlags(&replay, graph, 0);

    void *shared;
    char copied[SHARED_BYTES];
    cudaGraphLaunch(replay, stream);
    assert(!cudaIpcOpenMemHandle(&shared, handle, cudaIpcMemLazyEnablePeerAccess));
    cudaGraphLaunch(replay, stream);
    assert(!cudaMemcpy(copied, shared, sizeof copied, cudaMemcpyDeviceToHost) && copied[0] == 7);

    CUcontext first, second;
    CUdeviceptr from, to;
    cuCtxGetCurrent(&first);
    cuMemAlloc(&from, PEER_BYTES);
    assert(!cuCtxCreate(&second, nullptr, 0, 0));
    cuMemAlloc(&to, PEER_BYTES);
    assert(!cuMemcpyPeer(to, second, from, first, PEER_BYTES) && !cuCtxSynchronize());
}

int main()
{
    int handles[2], status;
    assert(!pipe(handles));
    if (fork() == 0) {
        close(handles[1]);
        child(handles[0]);
        return 0;
    }
    void *shared;
    cudaIpcMemHandle_t handle;
    cudaMalloc(&shared, SHARED_BYTES);
    cudaMemset(shared, 7, SHARED_BYTES);
    assert(!cudaDeviceSynchronize() && !cudaIpcGetMemHandle(&handle, shared));
    assert(write(handles[1], &handle, sizeof handle) == sizeof handle);
    wait(&status);
    return status != 0;
}
