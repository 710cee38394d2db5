/* Device and pinned memory. Each block is a heap block of exactly its size, so that ASan sees a
 * kernel step outside it, or use it before or after its time in stream order. */
#include "standin.h"

#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK_ALIGNMENT 256 /* what CUDA promises */

typedef struct allocation {
    struct allocation *next;
    uint8_t *start;
    size_t bytes;
    memory_kind kind;
    bool suits_engine;
} allocation;

typedef struct block_work {
    work base;
    uint8_t *start;
    size_t bytes;
} block_work;

static allocation *allocations;

/* The link that points to the allocation which holds `address`, or to NULL. */
static allocation **find(const void *address) {
    allocation **link = &allocations;
    while (*link != NULL && (uintptr_t)address - (uintptr_t)(*link)->start >= (*link)->bytes) {
        link = &(*link)->next;
    }
    return link;
}

memory_kind memory_kind_of(const void *address, size_t bytes) {
    const allocation *holder = *find(address);
    if (holder == NULL) {
        return MEMORY_PAGEABLE;
    }
    const size_t room = holder->bytes - (size_t)((const uint8_t *)address - holder->start);
    return bytes <= room ? holder->kind : MEMORY_OVERRUN;
}

bool memory_suits_engine(const void *address, size_t bytes) {
    const allocation *holder = *find(address);
    return holder != NULL && holder->suits_engine &&
           memory_kind_of(address, bytes) == MEMORY_DEVICE;
}

static void tally(const allocation *block, int64_t sign) {
    const bool pinned = block->kind == MEMORY_PINNED;
    *(pinned ? &counts.pinned_blocks : &counts.device_blocks) += sign;
    *(pinned ? &counts.pinned_bytes : &counts.device_bytes) += sign * (int64_t)block->bytes;
}

static hr_cu_result allocate(void **memory, size_t bytes, memory_kind kind) {
    REQUIRE(bytes > 0, ERROR_INVALID_VALUE, "an allocation of 0 bytes");
    const int64_t taken = kind == MEMORY_PINNED ? counts.pinned_bytes : counts.device_bytes;
    if (bytes > DEVICE_MEMORY_BYTES - (size_t)taken ||
        posix_memalign(memory, BLOCK_ALIGNMENT, bytes) != 0) {
        return HR_CUDA_ERROR_OUT_OF_MEMORY;
    }
    memset(*memory, STANDIN_POISON, bytes);
    allocation *block = allocate_or_abort(sizeof *block);
    *block = (allocation){allocations, *memory, bytes, kind, kind == MEMORY_DEVICE};
    allocations = block;
    tally(block, 1);
    return HR_CUDA_SUCCESS;
}

static void add_block_work(queue *target, void (*run)(work *), void *start, size_t bytes) {
    block_work *item = allocate_or_abort(sizeof *item);
    *item = (block_work){{NULL, run}, start, bytes};
    queue_add(target, &item->base);
}

/* Wipes out whatever another stream wrote there too early. */
static void run_begin_life(work *self) {
    const block_work *item = (block_work *)self;
    ASAN_UNPOISON_MEMORY_REGION(item->start, item->bytes);
    memset(item->start, STANDIN_POISON, item->bytes);
}

static void run_end_life(work *self) {
    const block_work *item = (block_work *)self;
    explicit_bzero(item->start, item->bytes);
    free(item->start);
}

/* Frees in the order of `target`; without one, after all work, as the blocking frees do. */
static hr_cu_result release(void *memory, memory_kind kind, queue *target) {
    allocation **link = find(memory);
    allocation *block = *link;
    REQUIRE(block != NULL && block->start == memory && block->kind == kind, ERROR_INVALID_VALUE,
            "not the start of a live allocation of this kind");
    if (target == NULL) {
        finish_all_queues();
        free(memory);
    } else {
        add_block_work(target, run_end_life, memory, block->bytes);
    }
    *link = block->next;
    tally(block, -1);
    free(block);
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    *free_bytes = DEVICE_MEMORY_BYTES - (size_t)counts.device_bytes;
    *total_bytes = DEVICE_MEMORY_BYTES;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuMemAlloc_v2(void **memory, size_t bytes) {
    BEGIN_CALL(STANDIN_ALLOCATION);
    return allocate(memory, bytes, MEMORY_DEVICE);
}

hr_cu_result cuMemFree_v2(void *memory) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    return release(memory, MEMORY_DEVICE, NULL);
}

hr_cu_result cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) {
    BEGIN_CALL(STANDIN_ALLOCATION);
    (void)flags;
    return allocate(memory, bytes, MEMORY_PINNED);
}

hr_cu_result cuMemFreeHost(void *memory) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    return release(memory, MEMORY_PINNED, NULL);
}

#define REQUIRE_POOL(pool)                                                                         \
    REQUIRE(handle_is_live(pool, HANDLE_POOL), ERROR_INVALID_VALUE, "no such pool")

hr_cu_result cuMemPoolCreate(void **pool, const hr_cu_pool_properties *properties) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE(properties->allocation_type == HR_CU_MEM_ALLOCATION_TYPE_PINNED &&
                properties->location_type == HR_CU_MEM_LOCATION_TYPE_DEVICE &&
                properties->location_id == 0,
            ERROR_INVALID_VALUE, "not a pool of the device's memory");
    const bool for_engine = (properties->usage & HR_CU_MEM_POOL_CREATE_USAGE_HW_DECOMPRESS) != 0;
    REQUIRE(!for_engine || engine_longest_chunk() != 0, ERROR_INVALID_VALUE,
            "the device has no engine");
    *pool = handle_create(HANDLE_POOL, sizeof for_engine, NULL);
    *(bool *)*pool = for_engine;
    counts.pools++;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuMemPoolDestroy(void *pool) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE_POOL(pool);
    handle_destroy(pool);
    counts.pools--;
    return HR_CUDA_SUCCESS;
}

/* Pools here keep nothing that is not in use. */
hr_cu_result cuMemPoolGetAttribute(void *pool, int attribute, void *value) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE_POOL(pool);
    REQUIRE(attribute == HR_CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT ||
                attribute == HR_CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
            ERROR_INVALID_VALUE, "an attribute that the stand-in lacks");
    *(uint64_t *)value = (uint64_t)counts.device_bytes;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuMemPoolSetAttribute(void *pool, int attribute, void *value) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE_POOL(pool);
    REQUIRE(attribute == HR_CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value != NULL, ERROR_INVALID_VALUE,
            "an attribute that the stand-in lacks");
    return HR_CUDA_SUCCESS;
}

/* Pools keep nothing, so that no block is reused with its old contents. */
hr_cu_result cuMemPoolTrimTo(void *pool, size_t bytes_to_keep) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE_POOL(pool);
    (void)bytes_to_keep;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuMemAllocFromPoolAsync(void **memory, size_t bytes, void *pool, void *stream) {
    BEGIN_CALL(STANDIN_ALLOCATION);
    REQUIRE_POOL(pool);
    REQUIRE_QUEUE(target, stream);
    const hr_cu_result result = allocate(memory, bytes, MEMORY_DEVICE);
    if (result == HR_CUDA_SUCCESS) {
        allocations->suits_engine = *(const bool *)pool;
        ASAN_POISON_MEMORY_REGION(*memory, bytes);
        add_block_work(target, run_begin_life, *memory, bytes);
    }
    return result;
}

hr_cu_result cuMemFreeAsync(void *memory, void *stream) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE_QUEUE(target, stream);
    return release(memory, MEMORY_DEVICE, target);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the driver's own signature */
hr_cu_result cuPointerGetAttributes(unsigned count, int *attributes, void **values,
                                    const void *pointer) {
    BEGIN_CALL(CALL_WITHOUT_CONTEXT);
    const allocation *holder = *find(pointer);
    const int type = holder == NULL ? 0 : holder->kind == MEMORY_PINNED ? 1 : 2; /* CUmemorytype */
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == HR_CU_POINTER_ATTRIBUTE_IS_HW_DECOMPRESS_CAPABLE) {
            /* A real card without an engine says yes too. */
            *(bool *)values[i] = engine_longest_chunk() == 0 || memory_suits_engine(pointer, 1);
            continue;
        }
        const bool wants_type = attributes[i] == HR_CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
        REQUIRE(wants_type || attributes[i] == HR_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                ERROR_INVALID_VALUE, "an attribute that the stand-in lacks");
        *(int *)values[i] = wants_type ? type : 0;
    }
    return HR_CUDA_SUCCESS;
}
