/* The floor for a read: the files' bytes from the page cache to the GPU, and nothing else.
 * After the word "memory", the floor for an array: the same bytes from ordinary host memory. */
#include "staging.h"

#include <string.h>

int main(int argc, char **argv) {
    bench_arguments paths = bench_parse(argc, argv, 1, "[--runs N] [memory] FILE...");
    const bool from_memory = paths.count > 1 && strcmp(paths.values[0], "memory") == 0;
    paths.values += from_memory;
    paths.count -= from_memory;
    bench_files files;
    bench_files_open(&files, paths);
    files.from_memory = from_memory;
    bench_start_gpu();
    staging copier;
    staging_open(&copier, &files);
    bench_poison(copier.target, files.bytes);
    const double ms = bench_median_ms(staging_run, &copier);
    if (!bench_device_equals(copier.target, files.contents, files.bytes)) {
        bench_die("transfer: the bytes on the GPU differ from the files");
    }
    bench_report(ms, "ms", "transfer %.1f GB/s; %d threads, slots of %zu KiB, %s%s",
                 (double)files.bytes / ms * 1e-6, copier.shape.threads,
                 copier.shape.slot_bytes / HR_KIB,
                 copier.shape.one_stream ? "one stream" : "a stream each",
                 copier.shape.uncached ? ", uncached" : "");
    return bench_exit_status();
}
