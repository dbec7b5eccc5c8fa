// Launches short kernels for some seconds, says how many had finished by when, and is killed.
#include <chrono>
#include <csignal>
#include <cstdio>

constexpr int BATCH = 100;
constexpr long long KERNEL_CYCLES = 100000;

__global__ void spin()
{
    for (long long start = clock64(); clock64() - start < KERNEL_CYCLES;)
        ;
}

int main()
{
    using namespace std::chrono;
    cudaFree(nullptr);
    long launched = 0, finished_early = 0;
    for (auto end = steady_clock::now() + seconds(4);;) {
        for (int i = 0; i < BATCH; i++, launched++)
            spin<<<1, 1>>>();
        if (steady_clock::now() > end)
            break;
        if (cudaDeviceSynchronize() != cudaSuccess)
            return 1;
        if (steady_clock::now() < end - seconds(1))
            finished_early = launched;
    }
    printf("FACTS {\"launched\": %ld, \"finished_a_second_before\": %ld}\n", launched,
           finished_early);
    fflush(stdout);
    raise(SIGKILL);
}
