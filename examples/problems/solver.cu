// A native loop whose kernel comes from libsmooth.so. Which copy it gets decides its speed.
//
//     mkdir old new
//     nvcc -shared -Xcompiler=-fPIC -DBLOCKS=4 -o old/libsmooth.so smooth.cu
//     nvcc -shared -Xcompiler=-fPIC -DBLOCKS=4096 -o new/libsmooth.so smooth.cu
//     nvcc -o solver solver.cu -Lnew -lsmooth
//     LD_LIBRARY_PATH=old gputrace run -o before -- ./solver
//     LD_LIBRARY_PATH=new gputrace run -o after -- ./solver
//     gputrace diff before after
#include <cstdio>

constexpr int CELLS = 1 << 22;
constexpr int BLOCK_THREADS = 256;
constexpr int STEPS = 200;

void smooth(float *to, const float *from, int cells);

__global__ void heat(float *to, const float *from)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = from[i] + (i % BLOCK_THREADS == 0);
}

int main()
{
    float *field = nullptr;
    cudaMalloc(&field, 2 * CELLS * sizeof *field);
    cudaMemset(field, 0, 2 * CELLS * sizeof *field);
    for (int step = 0; step < STEPS; step++) {
        heat<<<CELLS / BLOCK_THREADS, BLOCK_THREADS>>>(field + CELLS, field);
        smooth(field, field + CELLS, CELLS);
    }
    cudaError_t result = cudaDeviceSynchronize();
    puts(cudaGetErrorString(result));
    return result != cudaSuccess;
}
