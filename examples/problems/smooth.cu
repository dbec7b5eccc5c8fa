// The library of solver.cu. With few BLOCKS, most of the GPU stands empty.
constexpr int BLOCK_THREADS = 256;

__global__ void average_neighbours(float *to, const float *from, int cells)
{
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < cells; i += gridDim.x * blockDim.x)
        to[i] = (from[max(i - 1, 0)] + from[min(i + 1, cells - 1)]) / 2;
}

void smooth(float *to, const float *from, int cells)
{
    average_neighbours<<<BLOCKS, BLOCK_THREADS>>>(to, from, cells);
}
