// Prices a million European options at each of 512 volatilities, with one launch for each.
//
//     nvcc -o black_scholes examples/black_scholes.cu && gputrace run -- ./black_scholes
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int OPTIONS = 1 << 20;
constexpr int VOLATILITIES = 512;
constexpr int BLOCK_THREADS = 256;
constexpr float RATE = 0.02f;

struct Option {
    float spot;
    float strike;
    float years;
};

struct Price {
    float call;
    float put;
};

__global__ void black_scholes(Price *prices, const Option *options, float volatility)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    Option option = options[i];
    float spread = volatility * sqrtf(option.years);
    float discounted = option.strike * expf(-RATE * option.years);
    float d1 = logf(option.spot / discounted) / spread + spread / 2;
    float d2 = d1 - spread;
    prices[i].call = option.spot * normcdff(d1) - discounted * normcdff(d2);
    prices[i].put = discounted * normcdff(-d2) - option.spot * normcdff(-d1);
}

static void check(cudaError_t result)
{
    if (result != cudaSuccess) {
        fprintf(stderr, "black_scholes: %s\n", cudaGetErrorString(result));
        exit(1);
    }
}

int main()
{
    std::vector<Option> options(OPTIONS);
    for (int i = 0; i < OPTIONS; i++)
        options[i] = {100.0f, 50.0f + i % 101, 0.25f * (1 + i % 8)};

    Option *device_options;
    Price *device_prices;
    check(cudaMalloc(&device_options, OPTIONS * sizeof(Option)));
    check(cudaMalloc(&device_prices, OPTIONS * sizeof(Price)));
    check(cudaMemcpy(device_options, options.data(), OPTIONS * sizeof(Option),
                     cudaMemcpyHostToDevice));

    for (int i = 1; i <= VOLATILITIES; i++)
        black_scholes<<<OPTIONS / BLOCK_THREADS, BLOCK_THREADS>>>(device_prices, device_options,
                                                                  0.001f * i);
    check(cudaGetLastError());

    std::vector<Price> prices(OPTIONS);
    check(
        cudaMemcpy(prices.data(), device_prices, OPTIONS * sizeof(Price), cudaMemcpyDeviceToHost));
    check(cudaFree(device_options));
    check(cudaFree(device_prices));

    // Put-call parity holds at any volatility.
    float worst = 0;
    for (int i = 0; i < OPTIONS; i++) {
        float forward = options[i].spot - options[i].strike * expf(-RATE * options[i].years);
        worst = fmaxf(worst, fabsf(prices[i].call - prices[i].put - forward));
    }
    printf("%d options, largest parity error %.1e\n", OPTIONS, worst);
    return worst < 0.01f ? 0 : 1;
}
