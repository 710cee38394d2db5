/* A libnvrtc for the stand-in driver. The real one judges the source and writes the messages, but
 * the image is the same text built by the host's C++ compiler, as a library for the driver to open.
 */
#include "cuda/nvrtc.h"
#include "../block.h"

#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declarator */
#define EXPORT(symbol, parameters) HR_API int symbol parameters;
HR_NVRTC_FUNCTIONS(EXPORT)

#define KERNEL_EXPORT                                                                              \
    "__attribute__((visibility(\"default\"))) auto standin_program_kernel = "                      \
    "&hr_custom::hr_program_entry;"

typedef struct standin_program {
    void *real;
    char *text;
} standin_program;

static hr_nvrtc real;

static void require(bool condition, const char *what) {
    if (!condition) {
        (void)fprintf(stderr, "stand-in NVRTC: cannot %s\n", what);
        abort();
    }
}

__attribute__((constructor)) static void open_real(void) {
    void *library = dlopen(REAL_NVRTC, RTLD_NOW | RTLD_LOCAL);
    require(library != NULL, "open " REAL_NVRTC);
#define FIND(symbol, parameters) *(void **)&real.symbol = dlsym(library, #symbol);
    HR_NVRTC_FUNCTIONS(FIND)
}

static void *real_of(void *program) {
    return ((standin_program *)program)->real;
}

int nvrtcCreateProgram(void **program, const char *text, const char *name, int header_count,
                       const char *const *headers, const char *const *header_names) {
    standin_program *made = malloc(sizeof *made);
    require(made != NULL, "allocate");
    made->text = strdup(text);
    *program = made;
    return real.nvrtcCreateProgram(&made->real, text, name, header_count, headers, header_names);
}

int nvrtcDestroyProgram(void **program) {
    standin_program *gone = *program;
    const int result = real.nvrtcDestroyProgram(&gone->real);
    free(gone->text);
    free(gone);
    return result;
}

int nvrtcCompileProgram(void *program, int option_count, const char *const *options) {
    return real.nvrtcCompileProgram(real_of(program), option_count, options);
}

int nvrtcGetProgramLogSize(void *program, size_t *bytes) {
    return real.nvrtcGetProgramLogSize(real_of(program), bytes);
}

int nvrtcGetProgramLog(void *program, char *log) {
    return real.nvrtcGetProgramLog(real_of(program), log);
}

int nvrtcGetCUBINSize(void *program, size_t *bytes) {
    (void)program;
    *bytes = sizeof(standin_image);
    return 0;
}

/* Loads the library at once, which registers its kernel, so that no file is left behind. */
int nvrtcGetCUBIN(void *program, char *cubin) {
    char source[] = P_tmpdir "/headrace-XXXXXX";
    char library[sizeof source + 3];
    FILE *file = fdopen(mkstemp(source), "w");
    require(file != NULL &&
                fprintf(file, "%s%s", ((standin_program *)program)->text, KERNEL_EXPORT) >= 0 &&
                fclose(file) == 0,
            "write the source");
    (void)snprintf(library, sizeof library, "%s.so", source);
    char *const command[] = {COMPILER,
                             "-std=c++17",
                             "-shared",
                             "-fPIC",
                             "-w",
                             "-fvisibility=hidden",
                             "-ffp-contract=off",
                             ("-I" SOURCE_DIR "/include"),
                             ("-I" SOURCE_DIR "/src"),
                             ("-include" SOURCE_DIR "/tests/standin/cuda_language.hpp"),
                             "-o",
                             library,
                             "-xc++",
                             source,
                             "-xnone",
                             DRIVER,
                             NULL};
    pid_t child = 0;
    int status = -1;
    require(posix_spawn(&child, COMPILER, NULL, NULL, command, environ) == 0 &&
                waitpid(child, &status, 0) == child && status == 0,
            "compile the source");
    void *loaded = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    require(loaded != NULL && unlink(source) == 0 && unlink(library) == 0, "load the library");
    const standin_image image = {STANDIN_IMAGE_MAGIC,
                                 *(standin_kernel **)dlsym(loaded, "standin_program_kernel")};
    memcpy(cubin, &image, sizeof image);
    return 0;
}
