// 8 threads launch 1,000 kernels each. Built with --default-stream per-thread.
#include <thread>
#include <vector>

constexpr int THREADS = 8;
constexpr int LAUNCHES = 1000;

__global__ void count_up(int *counter)
{
    atomicAdd(counter, 1);
}

int main()
{
    int *counter, total = 0;
    cudaMalloc(&counter, sizeof total);
    cudaMemset(counter, 0, sizeof total);
    cudaDeviceSynchronize();
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++)
        threads.emplace_back([counter] {
            for (int launch = 0; launch < LAUNCHES; launch++)
                count_up<<<1, 1>>>(counter);
            cudaStreamSynchronize(0);
        });
    for (std::thread &thread : threads)
        thread.join();
    cudaMemcpy(&total, counter, sizeof total, cudaMemcpyDeviceToHost);
    return total == THREADS * LAUNCHES ? 0 : 1;
}
