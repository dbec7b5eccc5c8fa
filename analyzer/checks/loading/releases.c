#include "analyzer/checks/loading/releases.h"

#include "analyzer/base/list.h"
#include "analyzer/base/path.h"
#include "analyzer/base/text.h"
#include "analyzer/loader/soname.h"

struct pair {
    const char *key;
    const char *value;
};

static const struct pair GCC_VERSIONS[] = {
    {"GLIBCXX_3.4.18", "4.8"}, {"GLIBCXX_3.4.19", "4.8.3"}, {"GLIBCXX_3.4.20", "4.9"},
    {"GLIBCXX_3.4.21", "5"},   {"GLIBCXX_3.4.22", "6"},     {"GLIBCXX_3.4.23", "7"},
    {"GLIBCXX_3.4.24", "7.2"}, {"GLIBCXX_3.4.25", "8"},     {"GLIBCXX_3.4.26", "9"},
    {"GLIBCXX_3.4.27", "9.2"}, {"GLIBCXX_3.4.28", "9.3"},   {"GLIBCXX_3.4.29", "11"},
    {"GLIBCXX_3.4.30", "12"},  {"GLIBCXX_3.4.31", "13"},    {"GLIBCXX_3.4.32", "13.2"},
    {"GLIBCXX_3.4.33", "14"},  {"GLIBCXX_3.4.34", "15"},    {"CXXABI_1.3.7", "4.8"},
    {"CXXABI_1.3.8", "4.9"},   {"CXXABI_1.3.9", "5"},       {"CXXABI_1.3.10", "6"},
    {"CXXABI_1.3.11", "7"},    {"CXXABI_1.3.12", "9"},      {"CXXABI_1.3.13", "11"},
    {"CXXABI_1.3.14", "13"},   {"CXXABI_1.3.15", "14"},     {"GOMP_1.0", "4.2"},
    {"GOMP_2.0", "4.4"},       {"GOMP_3.0", "4.7"},         {"GOMP_4.0", "4.9"},
    {"GOMP_4.0.1", "5"},       {"GOMP_4.5", "6"},           {"GOMP_5.0", "9"},
    {"GOMP_5.0.1", "11"},      {"GOMP_5.1", "12"},          {"GOMP_5.1.1", "13"},
    {"OMP_3.1", "4.7"},        {"OMP_4.0", "4.9"},          {"OMP_4.5", "6"},
    {"OMP_5.0", "9"},          {"GCC_4.8.0", "4.8"},        {"GCC_7.0.0", "7"},
    {"GCC_12.0.0", "12"},      {"GCC_13.0.0", "13"},        {"GCC_14.0.0", "14"},
    {"GFORTRAN_8", "8"},       {"GFORTRAN_9", "9"},         {"GFORTRAN_10", "10"},
};

static const struct pair GCC_PACKAGES[] = {{"libstdc++", "libstdcxx-ng"},
                                           {"libgomp", "libgomp"},
                                           {"libgcc_s", "libgcc-ng"},
                                           {"libgfortran", "libgfortran5"}};

// From CUDA 13 on, the toolkit's wheels have no -cuNN in their names.
#define FIRST_CUDA_WITHOUT_SUFFIX 13

struct cuda_library {
    const char *stem;
    const char *wheel; // after "nvidia-"
    int lag;           // how far its major is behind CUDA's; -1 if the two are unrelated
    bool is_essential;
};

static const struct cuda_library CUDA_LIBRARIES[] = {
    {"libcuda", NULL, -1, true},           {"libcudart", "cuda-runtime", 0, true},
    {"libcublas", "cublas", 0, true},      {"libcublasLt", "cublas", 0, true},
    {"libcudnn", "cudnn", -1, true},       {"libcufft", "cufft", 1, true},
    {"libcurand", "curand", -1, true},     {"libcusolver", "cusolver", 1, true},
    {"libcusparse", "cusparse", -1, true}, {"libnvJitLink", "nvjitlink", 0, true},
    {"libnvrtc", "cuda-nvrtc", 0, false},  {"libcupti", "cuda-cupti", 0, false},
    {"libnccl", "nccl", -1, false},        {"libcusparseLt", "cusparselt", -1, false},
};

const char *gcc_release(const char *version)
{
    for (size_t i = 0; i < COUNT_OF(GCC_VERSIONS); i++)
        if (text_equal(GCC_VERSIONS[i].key, version))
            return GCC_VERSIONS[i].value;
    return NULL;
}

const char *gcc_conda_package(const char *library)
{
    for (size_t i = 0; i < COUNT_OF(GCC_PACKAGES); i++)
        if (soname_same_stem(GCC_PACKAGES[i].key, library))
            return GCC_PACKAGES[i].value;
    return NULL;
}

static const struct cuda_library *cuda_library(const char *library)
{
    for (size_t i = 0; i < COUNT_OF(CUDA_LIBRARIES); i++)
        if (soname_same_stem(CUDA_LIBRARIES[i].stem, library))
            return &CUDA_LIBRARIES[i];
    return NULL;
}

bool cuda_library_is_known(const char *library)
{
    return cuda_library(library) || text_starts_with(path_base(library), "libcudnn_");
}

bool cuda_library_is_essential(const char *library)
{
    return cuda_library(library) && cuda_library(library)->is_essential;
}

char *cuda_library_wheel(const char *library)
{
    const struct cuda_library *known = cuda_library(library);
    long major = soname_major(library);
    if (!known || !known->wheel || major < 0)
        return NULL;
    if (known->lag < 0)
        return text_format("nvidia-%s-cu12==%ld.*", known->wheel, major);
    long cuda = major + known->lag;
    return cuda >= FIRST_CUDA_WITHOUT_SUFFIX ? text_format("nvidia-%s==%ld.*", known->wheel, major)
                                             : text_format("nvidia-%s-cu%ld", known->wheel, cuda);
}

unsigned cuda_of_driver(const char *release)
{
    static const struct {
        unsigned long branch;
        unsigned cuda;
    } DRIVERS[] = {{580, 13000}, {575, 12090}, {570, 12080}, {560, 12060}, {555, 12050},
                   {550, 12040}, {545, 12030}, {535, 12020}, {530, 12010}, {525, 12000},
                   {520, 11080}, {515, 11070}, {510, 11060}, {470, 11040}, {450, 11000},
                   {440, 10020}, {410, 10000}};
    unsigned long branch = strtoul(release, NULL, 10);
    for (size_t i = 0; branch <= DRIVERS[0].branch && i < COUNT_OF(DRIVERS); i++)
        if (branch >= DRIVERS[i].branch)
            return DRIVERS[i].cuda;
    return 0;
}
