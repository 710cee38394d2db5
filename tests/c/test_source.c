/* Files, memory and whole-file gzip, against the bytes that went into them. */
#include "core/source.h"
#include "core/threads.h"
#include "support/check.h"
#include "support/deflate.h"
#include "support/random.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CONTENT_BYTES = 2500000, /* past two of gzip's marks */
    LONGEST_READ = 100000
};

/* Any stretch can be made again from its offset, and it compresses somewhat. */
static uint8_t byte_at(uint64_t offset) {
    return (uint8_t)((offset >> 3) * 0x9e3779b97f4a7c15 >> 56);
}

static test_bytes make_content(size_t size) {
    test_bytes content = {0};
    test_bytes_add(&content, NULL, size);
    for (size_t k = 0; k < size; k++) {
        content.data[k] = byte_at(k);
    }
    return content;
}

static void add_member(test_bytes *packed, const void *data, size_t size) {
    const test_deflate_settings settings = {.codec = HR_CODEC_GZIP, .level = 1};
    const test_bytes member = test_deflate(&settings, data, size);
    test_bytes_add(packed, member.data, member.size);
    free(member.data);
}

/* Three members, the second empty, with zeros between and after them. */
static test_bytes make_gzip(const test_bytes *content) {
    const size_t split = content->size / 3;
    test_bytes packed = {0};
    add_member(&packed, content->data, split);
    add_member(&packed, "", 0);
    test_bytes_add(&packed, NULL, 3);
    add_member(&packed, content->data + split, content->size - split);
    test_bytes_add(&packed, NULL, 70000);
    return packed;
}

static hr_source *open_bytes(const test_bytes *bytes) {
    hr_error error;
    hr_source *source = NULL;
    assert_ok(hr_source_open_memory(bytes->data, bytes->size, &source, &error), error);
    return source;
}

/* The file is unlinked at once. *descriptor can still change it. */
static hr_source *open_as_file(const test_bytes *bytes, int *descriptor) {
    char path[] = "/tmp/headrace-XXXXXX";
    *descriptor = mkstemp(path);
    assert_int_equal(write(*descriptor, bytes->data, bytes->size), bytes->size);
    hr_error error;
    hr_source *source = NULL;
    assert_ok(hr_source_open(path, &source, &error), error);
    assert_int_equal(unlink(path), 0);
    return source;
}

static bool reads_right(hr_source *source, uint64_t total, uint64_t offset, size_t size) {
    uint8_t *buffer = malloc(size + 1);
    size_t got = SIZE_MAX;
    bool right = hr_source_read_some(source, offset, size, buffer, &got, NULL) == HR_OK &&
                 got == hr_min_u64(size, total - hr_min_u64(offset, total));
    for (size_t k = 0; right && k < got; k++) {
        right = buffer[k] == byte_at(offset + k);
    }
    free(buffer);
    return right;
}

typedef struct shared_reads {
    hr_source *source;
    atomic_uint next;
    atomic_uint wrong;
} shared_reads;

static void read_at_random(void *shared, int32_t worker) {
    (void)worker;
    shared_reads *reads = shared;
    for (unsigned item = reads->next++; item < 40; item = reads->next++) {
        test_random random = {item};
        const uint64_t offset = test_random_below(&random, CONTENT_BYTES + LONGEST_READ);
        reads->wrong += !reads_right(reads->source, CONTENT_BYTES, offset,
                                     test_random_below(&random, LONGEST_READ));
    }
}

static void check_source(hr_source *source, bool gzipped) {
    assert_int_equal(hr_source_is_sequential(source), gzipped);
    assert_true(hr_source_size_bound(source) >= CONTENT_BYTES);
    shared_reads reads = {.source = source};
    hr_threads *threads = hr_threads_create();
    hr_threads_run(threads, 4, read_at_random, &reads);
    hr_threads_destroy(threads);
    assert_int_equal(reads.wrong, 0);
    assert_true(reads_right(source, CONTENT_BYTES, 0, CONTENT_BYTES + 1));
    assert_true(reads_right(source, CONTENT_BYTES, UINT64_MAX - 2, 9));

    hr_error error;
    uint8_t pair[2];
    assert_ok(hr_source_read(source, CONTENT_BYTES - 2, 2, pair, &error), error);
    assert_int_equal(hr_source_read(source, CONTENT_BYTES - 1, 2, pair, &error), HR_ERROR_FORMAT);
    assert_non_null(strstr(error.message, "truncated"));
    assert_ok(hr_source_verify(source, NULL, &error), error);
    assert_int_equal(hr_source_size_bound(source), CONTENT_BYTES);
    hr_source_close(source);
}

static void every_kind_gives_the_same_bytes_to_many_threads(void **state) {
    (void)state;
    test_bytes forms[2] = {make_content(CONTENT_BYTES)};
    forms[1] = make_gzip(&forms[0]);
    for (int gzipped = 0; gzipped < 2; gzipped++) {
        int descriptor = -1;
        check_source(open_bytes(&forms[gzipped]), gzipped);
        check_source(open_as_file(&forms[gzipped], &descriptor), gzipped);
        close(descriptor);
        free(forms[gzipped].data);
    }
}

/* The stored bytes before the place being read are wiped, so starting again would fail. */
static void going_back_under_gzip_does_not_start_again(void **state) {
    (void)state;
    test_bytes content = make_content(CONTENT_BYTES);
    test_bytes packed = {0};
    add_member(&packed, content.data, content.size);
    hr_source *source = open_bytes(&packed);
    const size_t step = 10000;
    const uint64_t table = CONTENT_BYTES / 4;
    const uint64_t heap = 3 * table;
    for (uint64_t done = 0; done < 20 * step; done += step) {
        assert_true(reads_right(source, CONTENT_BYTES, table + done, step));
        assert_true(reads_right(source, CONTENT_BYTES, heap + done, step));
        memset(packed.data, 0xff, packed.size / 5);
        memset(packed.data + packed.size / 2, 0xff, packed.size / 5);
    }
    hr_source_close(source);
    free(packed.data);
    free(content.data);
}

static void marks_are_thinned_in_a_long_gzip_file(void **state) {
    (void)state;
    enum {
        MEMBER_BYTES = 1000003,
        MEMBERS = 140
    };
    test_bytes content = {0};
    test_bytes member = {0};
    test_bytes packed = {0};
    test_bytes_add(&content, NULL, MEMBER_BYTES - 1);
    add_member(&member, content.data, content.size);
    for (int k = 0; k < MEMBERS; k++) {
        add_member(&packed, &(uint8_t){(uint8_t)(k + 1)}, 1);
        test_bytes_add(&packed, member.data, member.size);
    }
    hr_error error;
    hr_source *source = open_bytes(&packed);
    assert_ok(hr_source_verify(source, NULL, &error), error);
    assert_int_equal(hr_source_size_bound(source), MEMBERS * MEMBER_BYTES);
    for (int k = MEMBERS - 1; k >= 0; k -= 7) {
        uint8_t first = 0;
        assert_ok(hr_source_read(source, (uint64_t)k * MEMBER_BYTES, 1, &first, &error), error);
        assert_int_equal(first, k + 1);
    }
    hr_source_close(source);
    free(content.data);
    free(member.data);
    free(packed.data);
}

static void check_verify_fails(const test_bytes *packed, const char *cause) {
    hr_error error;
    hr_source *source = open_bytes(packed);
    for (int attempt = 0; attempt < 2; attempt++) {
        assert_int_equal(hr_source_verify(source, NULL, &error), HR_ERROR_FORMAT);
        assert_non_null(strstr(error.message, cause));
    }
    hr_source_close(source);
}

static void verifying_finds_every_cut_and_a_wrong_trailer(void **state) {
    (void)state;
    test_bytes content = make_content(500);
    test_bytes packed = {0};
    add_member(&packed, content.data, content.size);
    for (size_t size = 2; size < packed.size; size++) {
        check_verify_fails(&(test_bytes){.data = packed.data, .size = size}, "truncated");
    }
    for (size_t at = packed.size - 8; at < packed.size; at++) {
        packed.data[at] ^= 1;
        check_verify_fails(&packed, "corrupt");
        packed.data[at] ^= 1;
    }
    test_bytes_add(&packed, "\0\x1f\x8b", 3);
    check_verify_fails(&packed, "truncated");
    free(packed.data);
    free(content.data);
}

static void stray_bytes_after_a_member_end_the_file(void **state) {
    (void)state;
    test_bytes content = make_content(500);
    const char *const tails[] = {"\n", "<html>", "\x1f\x8c"};
    for (size_t k = 0; k < HR_COUNT_OF(tails); k++) {
        test_bytes packed = make_gzip(&content);
        test_bytes_add(&packed, tails[k], strlen(tails[k]));
        hr_source *source = open_bytes(&packed);
        assert_int_equal(hr_source_verify(source, NULL, NULL), HR_OK);
        assert_true(reads_right(source, content.size, 0, content.size + 1));
        hr_source_close(source);
        free(packed.data);
    }
    free(content.data);
}

static void a_file_that_shrinks_is_an_error(void **state) {
    (void)state;
    test_bytes content = make_content(LONGEST_READ);
    int descriptor = -1;
    hr_source *source = open_as_file(&content, &descriptor);
    assert_int_equal(hr_source_verify(source, NULL, NULL), HR_OK);
    assert_int_equal(ftruncate(descriptor, 10), 0);
    assert_int_equal(hr_source_verify(source, NULL, NULL), HR_ERROR_FORMAT);
    assert_int_equal(hr_source_read(source, 0, content.size, content.data, NULL), HR_ERROR_FORMAT);
    hr_source_close(source);
    close(descriptor);
    free(content.data);
}

static void what_holds_no_bytes_is_refused(void **state) {
    (void)state;
    hr_error error;
    hr_source *source = NULL;
    char path[] = "/tmp/headrace-XXXXXX";
    close(mkstemp(path));
    assert_int_equal(hr_source_open(path, &source, &error), HR_ERROR_FORMAT);
    assert_string_equal(error.message, "the file is empty");
    assert_int_equal(unlink(path), 0);
    assert_int_equal(hr_source_open(path, &source, &error), HR_ERROR_IO);
    assert_int_equal(error.os_error, ENOENT);
    assert_int_equal(mkfifo(path, 0600), 0);
    assert_int_equal(hr_source_open(path, &source, &error), HR_ERROR_UNSUPPORTED);
    assert_int_equal(unlink(path), 0);
    assert_int_equal(hr_source_open(".", &source, &error), HR_ERROR_IO);
    assert_int_equal(error.os_error, EISDIR);
    assert_int_equal(hr_source_open_memory(NULL, 0, &source, &error), HR_ERROR_FORMAT);
    assert_int_equal(hr_source_open_memory(NULL, 1, &source, &error), HR_ERROR_ARGUMENT);
    assert_null(source);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_gives_the_same_bytes_to_many_threads),
        cmocka_unit_test(going_back_under_gzip_does_not_start_again),
        cmocka_unit_test(marks_are_thinned_in_a_long_gzip_file),
        cmocka_unit_test(verifying_finds_every_cut_and_a_wrong_trailer),
        cmocka_unit_test(stray_bytes_after_a_member_end_the_file),
        cmocka_unit_test(a_file_that_shrinks_is_an_error),
        cmocka_unit_test(what_holds_no_bytes_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
