# BUILD/standin/libcuda.so.1: the driver's interface over the kernels, compiled for the CPU.
enable_language(CXX)

file(GLOB driver_sources CONFIGURE_DEPENDS *.c)
set(kernel_sources ${HEADRACE_KERNEL_SOURCES} ${test_kernel_sources})
if(HEADRACE_SANITIZE MATCHES "fuzzer")
  # The fuzzers only read files, and learn nothing from the driver's own branches. Clang 14
  # lacks GCC's name for a build with ASan.
  list(FILTER kernel_sources INCLUDE REGEX "/src/(codecs|cutouts)/[^/]*$")
  set_source_files_properties(${driver_sources} PROPERTIES
    COMPILE_OPTIONS "-fno-sanitize=fuzzer-no-link;-D__SANITIZE_ADDRESS__")
endif()
# Kernels are long and unrolled: more optimisation costs more time to compile than the tests gain.
set(kernel_options -O1 -std=c++17 -fno-exceptions -fvisibility=hidden -Wno-unknown-pragmas
                   -Wno-psabi -include ${CMAKE_CURRENT_SOURCE_DIR}/cuda_language.hpp)
set_source_files_properties(${kernel_sources} PROPERTIES
  LANGUAGE CXX COMPILE_OPTIONS "${kernel_options}")

add_library(standin SHARED ${driver_sources} ${kernel_sources})
target_include_directories(standin PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(standin PRIVATE Threads::Threads ZLIB::ZLIB m)
target_link_options(standin PRIVATE LINKER:-T,${CMAKE_CURRENT_SOURCE_DIR}/shared.ld)
set_target_properties(standin PROPERTIES
  OUTPUT_NAME cuda SUFFIX .so.1 LINKER_LANGUAGE C
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/shared.ld
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)

# Beside it, under the name that its version of CUDA would have.
find_library(HEADRACE_NVRTC nvrtc HINTS ${HEADRACE_NVCC}/../.. PATH_SUFFIXES lib64 lib REQUIRED)
add_library(standin_nvrtc SHARED nvrtc/nvrtc.c)
target_include_directories(standin_nvrtc PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(standin_nvrtc PRIVATE
  REAL_NVRTC="${HEADRACE_NVRTC}" COMPILER="${CMAKE_CXX_COMPILER}"
  SOURCE_DIR="${PROJECT_SOURCE_DIR}" DRIVER="${PROJECT_BINARY_DIR}/standin/libcuda.so.1")
target_link_libraries(standin_nvrtc PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(standin_nvrtc PROPERTIES
  OUTPUT_NAME nvrtc SUFFIX .so.13 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/standin)
add_dependencies(standin standin_nvrtc)
