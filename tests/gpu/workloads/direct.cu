// Links the driver, with no runtime: 512 launches of a kernel that is compiled from PTX.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>

constexpr unsigned LAUNCHES = 512;
constexpr size_t BYTES = 4096;

static const char PTX[] = R"(
.version 7.0
.target sm_50
.address_size 64
.visible .entry count_up(.param .u64 counter)
{
    .reg .u64 address;
    ld.param.u64 address, [counter];
    red.add.u32 [address], 1;
    ret;
})";

static void check(CUresult result)
{
    if (result != CUDA_SUCCESS) {
        fprintf(stderr, "direct: the driver returned %d\n", result);
        exit(1);
    }
}

int main()
{
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr counter;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, PTX));
    check(cuModuleGetFunction(&kernel, module, "count_up"));
    check(cuMemAlloc(&counter, BYTES));
    check(cuMemsetD8(counter, 0, BYTES));
    void *parameters[] = {&counter};
    for (unsigned i = 0; i < LAUNCHES; i++)
        check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    unsigned total;
    check(cuMemcpyDtoH(&total, counter, sizeof total));
    check(cuMemFree(counter));
    return total == LAUNCHES ? 0 : 1;
}
