/* Items of any size, which a kernel marks with their index so that a misplaced one shows. */
#ifndef TEST_MARKED_ITEM_CUH
#define TEST_MARKED_ITEM_CUH

#include "cuda/kernel.cuh"

template <size_t Bytes, size_t Alignment>
struct alignas(Alignment) item {
    uint8_t byte[Bytes];
};

template <typename T>
HR_DEVICE T marked(T value, uint64_t index) {
    for (uint8_t &byte : value.byte) {
        byte += uint8_t(index);
    }
    return value;
}

#endif
