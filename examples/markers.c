/* Prints the best marker gene of each group of cells in an .h5ad file.
 *
 *     cc markers.c -lheadrace -o markers
 *     ./markers cells.h5ad COLUMN
 */
#include <headrace/headrace.h>

#include <stdio.h>
#include <stdlib.h>

static hr_status print_markers(hr_context *context, hr_h5ad *file, const hr_h5ad_column *column,
                               const char *const *gene_names, hr_error *error) {
    const size_t groups = (size_t)column->labels->groups;
    const hr_ranksum_options options = {.struct_size = sizeof options, .top = 1};
    const hr_ranksum_results best = {.struct_size = sizeof best,
                                     .z = calloc(groups, sizeof *best.z),
                                     .gene = calloc(groups, sizeof *best.gene)};
    hr_status status = HR_ERROR_MEMORY;
    if (best.z == NULL || best.gene == NULL) {
        *error = (hr_error){.status = status, .message = "out of memory"};
    } else {
        status = hr_ranksum_h5ad(context, file, column->labels, &options, NULL, NULL, &best, error);
    }
    for (size_t group = 0; status == HR_OK && group < groups; group++) {
        (void)printf("%s\t%s\t%.9g\n", column->names[group], gene_names[best.gene[group]],
                     best.z[group]);
    }
    free(best.z);
    free(best.gene);
    return status;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        (void)fputs("usage: markers FILE.h5ad COLUMN\n", stderr);
        return 2;
    }
    hr_context *context = NULL;
    hr_h5ad *file = NULL;
    const hr_h5ad_column *column = NULL;
    const char *const *gene_names = NULL;
    hr_error error;
    const int done = hr_context_create(NULL, &context, &error) == HR_OK &&
                     hr_h5ad_open(argv[1], NULL, &file, &error) == HR_OK &&
                     hr_h5ad_obs_column(file, argv[2], &column, &error) == HR_OK &&
                     hr_h5ad_gene_names(file, NULL, &gene_names, &error) == HR_OK &&
                     print_markers(context, file, column, gene_names, &error) == HR_OK;
    if (!done) {
        (void)fprintf(stderr, "%s\n", error.message);
    }
    hr_h5ad_close(file);
    hr_context_destroy(context);
    return done ? 0 : 2;
}
