/* Modules and launches. A module's image is only glanced at: its kernels are compiled into this
 * library, or by the stand-in NVRTC, and found by name. */
#include "standin.h"

#include <string.h>

#define FATBIN_MAGIC 0xba55ed50U
#define SHARED_BYTES_WITHOUT_OPT_IN (48 * 1024)

typedef struct loaded_kernel {
    standin_kernel *kernel;
    unsigned max_shared_bytes;
} loaded_kernel;

typedef struct launch_work {
    work base;
    standin_grid grid;
    max_align_t params[];
} launch_work;

static standin_kernel *kernels;

void standin_register(standin_kernel *kernel) {
    kernel->next = kernels;
    kernels = kernel;
}

uint64_t standin_launches(const char *part) {
    const hr_cu_result begun = call_begin(__func__, CALL_WITHOUT_CONTEXT | CALL_NEVER_FAILS);
    uint64_t launches = 0;
    for (const standin_kernel *kernel = kernels; kernel != NULL; kernel = kernel->next) {
        launches += strstr(kernel->name, part) == NULL ? 0 : kernel->launches;
    }
    call_end(&begun);
    return launches;
}

hr_cu_result cuModuleLoadData(void **module, const void *image) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    const standin_image *built = image;
    REQUIRE(built->magic == FATBIN_MAGIC || built->magic == STANDIN_IMAGE_MAGIC,
            ERROR_INVALID_IMAGE, "not a fat binary");
    standin_kernel **first_to_try = handle_create(HANDLE_MODULE, sizeof(standin_kernel *), NULL);
    *first_to_try = built->magic == FATBIN_MAGIC ? kernels : built->kernel;
    *module = first_to_try;
    counts.modules++;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuModuleUnload(void *module) {
    BEGIN_CALL(CALL_NEVER_FAILS);
    REQUIRE(handle_is_live(module, HANDLE_MODULE), ERROR_INVALID_HANDLE, "no such module");
    handle_destroy(module);
    counts.modules--;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuModuleGetFunction(void **function, void *module, const char *name) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE(handle_is_live(module, HANDLE_MODULE), ERROR_INVALID_HANDLE, "no such module");
    standin_kernel *kernel = *(standin_kernel **)module;
    while (kernel != NULL && strcmp(kernel->name, name) != 0) {
        kernel = kernel->next;
    }
    REQUIRE(kernel != NULL, ERROR_NOT_FOUND, "no such kernel");
    loaded_kernel *loaded = handle_create(HANDLE_FUNCTION, sizeof *loaded, module);
    *loaded = (loaded_kernel){kernel, SHARED_BYTES_WITHOUT_OPT_IN};
    *function = loaded;
    return HR_CUDA_SUCCESS;
}

hr_cu_result cuFuncSetAttribute(void *function, int attribute, int value) {
    BEGIN_CALL(STANDIN_ANY_CALL);
    REQUIRE(handle_is_live(function, HANDLE_FUNCTION), ERROR_INVALID_HANDLE, "no such function");
    REQUIRE(attribute == HR_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, ERROR_INVALID_VALUE,
            "an attribute that the stand-in lacks");
    REQUIRE(value >= 0 && value <= MAX_SHARED_BYTES, ERROR_INVALID_VALUE,
            "more shared memory than the device has");
    ((loaded_kernel *)function)->max_shared_bytes = (unsigned)value;
    return HR_CUDA_SUCCESS;
}

static void run_launch(work *self) {
    const launch_work *item = (launch_work *)self;
    block_run_grid(&item->grid, item->params);
    counts.pending_work--;
}

hr_cu_result cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z,
                            unsigned shared_bytes, void *stream, void **parameters, void **extra) {
    BEGIN_CALL(STANDIN_LAUNCH);
    REQUIRE(handle_is_live(function, HANDLE_FUNCTION), ERROR_INVALID_HANDLE, "no such function");
    REQUIRE_QUEUE(target, stream);
    const loaded_kernel *loaded = function;
    standin_kernel *kernel = loaded->kernel;
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && extra == NULL,
            ERROR_INVALID_VALUE, "the stand-in has only what hr_launch can ask for");
    REQUIRE(grid_x >= 1 && grid_x <= INT32_MAX, ERROR_INVALID_VALUE, "an impossible grid");
    REQUIRE(block_x >= 1 && block_x <= kernel->max_threads && block_x <= STANDIN_MAX_THREADS,
            ERROR_INVALID_VALUE, "a block outside the kernel's launch bounds");
    REQUIRE(shared_bytes <= loaded->max_shared_bytes, ERROR_INVALID_VALUE,
            "more shared memory than the function's attribute allows");

    launch_work *item = allocate_or_abort(sizeof *item + kernel->params_bytes);
    item->base.run = run_launch;
    item->grid = (standin_grid){kernel, grid_x, block_x, shared_bytes};
    memcpy(item->params, parameters[0], kernel->params_bytes);
    kernel->launches++;
    counts.pending_work++;
    queue_add(target, &item->base);
    return HR_CUDA_SUCCESS;
}
