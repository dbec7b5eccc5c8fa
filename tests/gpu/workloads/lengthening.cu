// A kernel whose length depends on its argument: 20 us for 3,000 steps, and then 5 ms for 300.
__global__ void spin(unsigned long long ns)
{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

__global__ void other()
{
}

int main()
{
    for (int step = 0; step < 3300; step++) {
        other<<<1, 1>>>();
        spin<<<1, 1>>>(step < 3000 ? 20'000 : 5'000'000);
        other<<<1, 1>>>();
        cudaDeviceSynchronize();
    }
    return cudaGetLastError();
}
