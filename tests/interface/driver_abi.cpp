/* Compiles only if src/cuda/driver.h and nvrtc.h agree with the toolkit's headers. */
#include "cuda/driver.h"
#include "cuda/nvrtc.h"
#include "driver_constants.h"

#include <cuda.h>
#include <nvrtc.h>
#include <type_traits>

#define SAME_VALUE(name) static_assert(int{HR_##name} == int{name}, #name);
DRIVER_CONSTANTS(SAME_VALUE)

#define SAME_FIELD(Ours, ours, Theirs, theirs)                                                     \
    static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) &&                              \
                  sizeof(Ours::ours) == sizeof(Theirs{}.theirs));
#define POOL_FIELD(ours, theirs) SAME_FIELD(hr_cu_pool_properties, ours, CUmemPoolProps, theirs)
POOL_FIELD(allocation_type, allocType)
POOL_FIELD(handle_types, handleTypes)
POOL_FIELD(location_type, location.type)
POOL_FIELD(location_id, location.id)
POOL_FIELD(security_attributes, win32SecurityAttributes)
POOL_FIELD(usage, usage)
static_assert(sizeof(hr_cu_pool_properties) == sizeof(CUmemPoolProps));
#define ENGINE_FIELD(ours, theirs)                                                                 \
    SAME_FIELD(hr_cu_decompression, ours, CUmemDecompressParams, theirs)
ENGINE_FIELD(source_bytes, srcNumBytes)
ENGINE_FIELD(expected_bytes, dstNumBytes)
ENGINE_FIELD(written_bytes, dstActBytes)
ENGINE_FIELD(source, src)
ENGINE_FIELD(target, dst)
ENGINE_FIELD(algorithm, algo)
static_assert(sizeof(hr_cu_decompression) == sizeof(CUmemDecompressParams));
static_assert(sizeof(CUdeviceptr) == sizeof(void *));

/* Whether driver.h may write `Ours` where cuda.h has `Theirs`. */
template <typename Ours, typename Theirs>
constexpr bool stands_for() {
    using OurTarget = std::remove_const_t<std::remove_pointer_t<Ours>>;
    using TheirTarget = std::remove_const_t<std::remove_pointer_t<Theirs>>;
    if constexpr (std::is_enum_v<Theirs>) {
        return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
    } else if constexpr (std::is_same_v<Theirs, CUdeviceptr>) {
        return std::is_void_v<OurTarget> || std::is_same_v<Ours, Theirs>; /* a stream's id */
    } else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
        return stands_for<OurTarget, TheirTarget>();
    } else if constexpr (std::is_same_v<Theirs, CUmemPoolProps>) {
        return std::is_same_v<Ours, hr_cu_pool_properties>;
    } else if constexpr (std::is_same_v<Theirs, CUmemDecompressParams>) {
        return std::is_same_v<Ours, hr_cu_decompression>;
    } else {
        const bool opaque_handle = std::is_void_v<Ours> && std::is_class_v<Theirs>;
        return opaque_handle || std::is_same_v<Ours, Theirs>;
    }
}

template <typename Result, typename... Ours, typename... Theirs>
constexpr bool same_signature(hr_cu_result (*)(Ours...), Result (*)(Theirs...)) {
    return (stands_for<hr_cu_result, Result>() && ... && stands_for<Ours, Theirs>());
}

/* Where cuda.h turns a name into a newer symbol, the quoted name and the expanded one differ. */
#define QUOTE(name) #name
#define SAME_SIGNATURE(symbol, parameters)                                                         \
    static_assert(sizeof #symbol == sizeof QUOTE(symbol), #symbol " has a newer version");         \
    static_assert(same_signature(decltype(hr_driver::symbol){}, decltype(&symbol){}), #symbol);
HR_DRIVER_FUNCTIONS(SAME_SIGNATURE)
HR_NEWER_DRIVER_FUNCTIONS(SAME_SIGNATURE)

#define SAME_IN_NVRTC(symbol, parameters)                                                          \
    static_assert(same_signature(decltype(hr_nvrtc::symbol){}, decltype(&symbol){}), #symbol);
HR_NVRTC_FUNCTIONS(SAME_IN_NVRTC)
static_assert(HR_NVRTC_ERROR_COMPILATION == NVRTC_ERROR_COMPILATION);
static_assert(HR_NVRTC_ERROR_INVALID_OPTION == NVRTC_ERROR_INVALID_OPTION);
