/* A decompression engine, as careless as cuda.h allows: it gives no status, and does not stop at
 * the expected size. */
#include "standin.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

typedef struct engine_work {
    work base;
    standin_slip slip;
    uint32_t longest_chunk;
    size_t count;
    hr_cu_decompression operations[];
} engine_work;

static uint32_t longest_chunk;
static bool is_unknown; /* to the driver */
static standin_slip next_slip;
static uint64_t operation_count;

__attribute__((constructor)) static void read_environment(void) {
    const char *setting = getenv("HEADRACE_STANDIN_ENGINE");
    is_unknown = setting != NULL && strcmp(setting, "unknown") == 0;
    longest_chunk = setting != NULL ? (uint32_t)strtoul(setting, NULL, 10) : 0;
}

uint32_t engine_longest_chunk(void) {
    return longest_chunk;
}

uint64_t standin_set_engine(uint32_t longest, standin_slip slip) {
    const hr_cu_result begun = call_begin(__func__, CALL_WITHOUT_CONTEXT | CALL_NEVER_FAILS);
    const uint64_t operations = operation_count;
    operation_count = 0;
    longest_chunk = longest;
    next_slip = slip;
    call_end(&begun);
    return operations;
}

static void run_operation(const hr_cu_decompression *operation, uint32_t longest) {
    z_stream stream = {.next_in = (Bytef *)operation->source,
                       .avail_in = (uInt)operation->source_bytes,
                       .next_out = operation->target,
                       .avail_out = longest};
    if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) {
        abort();
    }
    (void)inflate(&stream, Z_FINISH);
    (void)inflateEnd(&stream);
    *operation->written_bytes = (uint32_t)stream.total_out;
}

/* Last to first, so that a stream which is too long spoils its neighbour. */
static void run_batch(work *self) {
    const engine_work *item = (engine_work *)self;
    for (size_t index = item->count; item->slip != STANDIN_NO_OUTPUT && index-- > 0;) {
        run_operation(&item->operations[index], item->longest_chunk);
    }
    const hr_cu_decompression *last = &item->operations[item->count - 1];
    if (item->slip == STANDIN_WRONG_BYTE) {
        ((uint8_t *)last->target)[*last->written_bytes - 1] ^= 1;
    } else if (item->slip == STANDIN_WRONG_COUNT) {
        *last->written_bytes += 1;
    }
    counts.pending_work--;
}

static bool is_valid(const hr_cu_decompression *operation) {
    static const unsigned char zeros[sizeof operation->padding];
    return operation->algorithm == HR_CU_MEM_DECOMPRESS_ALGORITHM_DEFLATE &&
           memcmp(operation->padding, zeros, sizeof zeros) == 0 && operation->source_bytes > 0 &&
           hr_max_u64(operation->source_bytes, operation->expected_bytes) <= longest_chunk &&
           (uintptr_t)operation->written_bytes % sizeof(uint32_t) == 0 &&
           memory_suits_engine(operation->source, operation->source_bytes) &&
           memory_suits_engine(operation->target, operation->expected_bytes) &&
           memory_suits_engine(operation->written_bytes, sizeof(uint32_t));
}

static hr_cu_result decompress(hr_cu_decompression *operations, size_t count, unsigned flags,
                               size_t *refused_index, void *stream) {
    BEGIN_CALL(STANDIN_LAUNCH);
    if (refused_index != NULL) {
        *refused_index = SIZE_MAX;
    }
    REQUIRE_QUEUE(target, stream);
    REQUIRE(longest_chunk != 0, ERROR_INVALID_VALUE, "the device has no engine");
    REQUIRE(flags == 0 && count > 0, ERROR_INVALID_VALUE, "flags, or no operation");
    for (size_t index = 0; index < count; index++) {
        REQUIRE(is_valid(&operations[index]), ERROR_INVALID_VALUE,
                "an operation that is malformed, too long or in memory of the wrong kind");
    }
    engine_work *item = allocate_or_abort(sizeof *item + count * sizeof *operations);
    *item = (engine_work){{NULL, run_batch}, next_slip, longest_chunk, count};
    memcpy(item->operations, operations, count * sizeof *operations);
    next_slip = STANDIN_NO_SLIP;
    operation_count += count;
    counts.pending_work++;
    queue_add(target, &item->base);
    return HR_CUDA_SUCCESS;
}

typedef hr_cu_result decompress_fn(hr_cu_decompression *, size_t, unsigned, size_t *, void *);

/* Run by dlsym, which then finds nothing, as in an older driver. */
__attribute__((used)) static decompress_fn *resolve(void) {
    return is_unknown ? NULL : decompress;
}

HR_API __attribute__((ifunc("resolve"))) decompress_fn cuMemBatchDecompressAsync;
