#include "hdf5/library.h"

void hr_h5_close(hid_t id) {
    if (id > 0) {
        (void)H5Idec_ref(id);
    }
}
