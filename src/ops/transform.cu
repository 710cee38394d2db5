/* The kernels of the built-in transforms. Signed and unsigned integers share theirs. */
#include "ops/kinds.h"
#include "ops/sweep_transform.cuh"

#include <headrace/operator.h>

#include <math.h>
#include <type_traits>

#define NAMED(name) name
#define IS_FLOAT 0
#define ELEMENT uint8_t
#include "ops/transform_element.h"
#undef ELEMENT
#define ELEMENT uint16_t
#include "ops/transform_element.h"
#undef ELEMENT
#define ELEMENT uint32_t
#include "ops/transform_element.h"
#undef ELEMENT
#define ELEMENT uint64_t
#include "ops/transform_element.h"
#undef ELEMENT
#undef IS_FLOAT
#define IS_FLOAT 1
#define ELEMENT float
#include "ops/transform_element.h"
#undef ELEMENT
#define ELEMENT double
#include "ops/transform_element.h"

template <typename T>
struct built_in {
    using input = T;
    using output = T;
    const hr_transform_rule &rule;

    __device__ bool reads() const {
        return rule.builtin != HR_FILL;
    }

    template <hr_builtin Builtin, size_t N>
    __device__ hr_words<T, N> apply_each(hr_vector<T, N> vector) const {
#pragma unroll
        for (T &item : vector.item) {
            item = transformed(Builtin, item, hr_bits_as<T>(rule.operand), rule.sign_bit);
        }
        return hr_words_of(vector);
    }

    template <size_t N>
    __device__ hr_words<T, N> apply(const hr_vector<T, N> &vector) const {
#define APPLY(builtin)                                                                             \
    case builtin:                                                                                  \
        return apply_each<builtin>(vector);
        if constexpr (std::is_floating_point_v<T>) {
            switch (rule.builtin) { HR_FLOAT_TRANSFORMS(APPLY) }
        }
        switch (rule.builtin) { HR_COMMON_TRANSFORMS(APPLY) }
        return apply_each<HR_FILL>(vector);
    }
};

#define TRANSFORM_KERNEL(name, type)                                                               \
    HR_SWEEP_KERNEL(transform_##name, hr_transform_params) {                                       \
        hr_transform_block<type>(built_in<type>{params.rule}, params);                             \
    }

HR_KINDS(TRANSFORM_KERNEL)
