#include "bridge/bridge.h"

#include <headrace/h5ad.h>

hr_status hr_h5ad_open(const char *path, const hr_h5ad_open_options *options, hr_h5ad **file,
                       hr_error *error) {
    HR_REQUIRE(file, error);
    *file = NULL;
    HR_FORWARD(hr_h5ad_open, path, options, file, error);
}

void hr_h5ad_close(hr_h5ad *file) {
    void (*namesake)(hr_h5ad *) = NULL;
    if (file != NULL && hr_bridge_find("hr_h5ad_close", (void *)&namesake, NULL) == HR_OK) {
        namesake(file);
    }
}

const hr_h5ad_matrix *hr_h5ad_describe(const hr_h5ad *file) {
    __typeof__(hr_h5ad_describe) *namesake = NULL;
    return hr_bridge_find(__func__, (void *)&namesake, NULL) == HR_OK ? namesake(file) : NULL;
}

hr_status hr_h5ad_gene_names(hr_h5ad *file, const char *name, const char *const **names,
                             hr_error *error) {
    HR_FORWARD(hr_h5ad_gene_names, file, name, names, error);
}

hr_status hr_h5ad_obs_column(hr_h5ad *file, const char *name, const hr_h5ad_column **groups,
                             hr_error *error) {
    HR_FORWARD(hr_h5ad_obs_column, file, name, groups, error);
}

hr_status hr_ranksum_h5ad(hr_context *context, hr_h5ad *file, const hr_labels *labels,
                          const hr_ranksum_options *ranksum_options,
                          const hr_h5ad_test_options *test_options, const hr_options *options,
                          const hr_ranksum_results *results, hr_error *error) {
    HR_FORWARD(hr_ranksum_h5ad, context, file, labels, ranksum_options, test_options, options,
               results, error);
}

hr_status hr_h5ad_read_block(hr_context *context, hr_h5ad *file, const hr_h5ad_block *block,
                             const hr_h5ad_test_options *test_options, const hr_options *options,
                             const hr_csc_arrays *arrays, hr_error *error) {
    HR_FORWARD(hr_h5ad_read_block, context, file, block, test_options, options, arrays, error);
}
