#include "bridge/bridge.h"

#include <headrace/hdf5.h>

hr_status hr_hdf5_open(const char *path, const hr_hdf5_open_options *options, hr_hdf5 **file,
                       hr_error *error) {
    HR_REQUIRE(file, error);
    *file = NULL;
    HR_FORWARD(hr_hdf5_open, path, options, file, error);
}

hr_status hr_hdf5_open_memory(const void *bytes, size_t size, const char *name,
                              const hr_hdf5_open_options *options, hr_hdf5 **file,
                              hr_error *error) {
    HR_REQUIRE(file, error);
    *file = NULL;
    HR_FORWARD(hr_hdf5_open_memory, bytes, size, name, options, file, error);
}

void hr_hdf5_close(hr_hdf5 *file) {
    void (*namesake)(hr_hdf5 *) = NULL;
    if (file != NULL && hr_bridge_find("hr_hdf5_close", (void *)&namesake, NULL) == HR_OK) {
        namesake(file);
    }
}

hr_status hr_hdf5_dataset_at(hr_hdf5 *file, int64_t index, const hr_hdf5_dataset **dataset,
                             hr_error *error) {
    HR_FORWARD(hr_hdf5_dataset_at, file, index, dataset, error);
}

hr_status hr_hdf5_find_dataset(hr_hdf5 *file, const char *path, const hr_hdf5_dataset **dataset,
                               hr_error *error) {
    HR_FORWARD(hr_hdf5_find_dataset, file, path, dataset, error);
}

hr_status hr_hdf5_read(hr_context *context, hr_hdf5 *file, const char *path,
                       const hr_hdf5_read_options *read_options, const hr_options *options,
                       hr_array **array, hr_error *error) {
    HR_FORWARD(hr_hdf5_read, context, file, path, read_options, options, array, error);
}

hr_status hr_hdf5_read_into(hr_context *context, hr_hdf5 *file, const char *path,
                            const hr_hdf5_read_options *read_options, const hr_options *options,
                            const hr_view *out, hr_error *error) {
    HR_FORWARD(hr_hdf5_read_into, context, file, path, read_options, options, out, error);
}
