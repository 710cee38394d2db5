/* What the manual's fragments of C take for granted. The one in example.c must
 * leave `status` at HR_OK. With an argument, the context is a GPU's. */
#include <headrace/headrace.h>

#include <stdio.h>
#include <stdlib.h>

static hr_error error;

static void check(hr_status status) {
    if (status != HR_OK) {
        (void)fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static hr_view new_vector(hr_context *context, hr_dtype type, int64_t length) {
    hr_array *array = NULL;
    check(hr_array_create(context, type, 1, &length, NULL, &array, &error));
    return *hr_array_view(array);
}

int main(int argc, char **argv) {
    (void)argv;
    const hr_device gpu = {HR_DEVICE_CUDA, 0};
    const hr_context_options where = {.struct_size = sizeof where,
                                      .device = argc > 1 ? gpu : (hr_device){HR_DEVICE_CPU, 0}};
    hr_context *context = NULL;
    hr_fits *file = NULL;
    hr_array *image = NULL;
    check(hr_context_create(&where, &context, &error));
    check(hr_fits_open("image.fits.fz", &file, &error));
    check(hr_fits_read(context, file, 1, NULL, NULL, &image, &error));

    const hr_view pixels = *hr_array_view(image);
    const hr_view bytes = new_vector(context, HR_UINT8, 100);
    const hr_view floats = new_vector(context, HR_FLOAT32, 100);
    void *table_on_gpu = new_vector(context, HR_FLOAT32, 256).data;
    void *index_on_gpu = new_vector(context, HR_INT64, 1).data;
    void *stream = NULL;
    hr_array *part = NULL;
    hr_array *stack = NULL;
    hr_status status = HR_ERROR_ARGUMENT;
    {
#include "example.c"
        check(status);
    }
    return 0;
}
