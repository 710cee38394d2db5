# The native benchmarks. run.py runs them all; each also runs alone.

set(HEADRACE_NVCOMP "" CACHE PATH "Folder with the include/ and lib/ or lib64/ of nvCOMP 6 or later")
set(HEADRACE_CCCL "" CACHE PATH "Folder with the cub/, cuda/ and thrust/ headers of CCCL 3.6 or later")

add_library(bench_support STATIC harness.c images.c staging.c)
target_link_libraries(bench_support PUBLIC headrace_internal)
add_custom_target(bench)

function(add_benchmark name)
  add_executable(bench-${name} ${name}.c ${ARGN})
  target_link_libraries(bench-${name} PRIVATE bench_support)
  add_dependencies(bench bench-${name})
endfunction()

add_benchmark(memory)
add_benchmark(sweeps)
if(NOT HEADRACE_HAVE_CUDA)
  return()
endif()

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
headrace_compile_kernels(${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu ${fatbin})
set_source_files_properties(kernels.c PROPERTIES
  OBJECT_DEPENDS ${fatbin} COMPILE_DEFINITIONS BENCH_FATBIN="${fatbin}")
target_sources(bench_support PRIVATE kernels.c)

add_benchmark(transfer)
add_benchmark(decode)
add_benchmark(stats)
if(HEADRACE_CCCL)
  add_subdirectory(ops)
endif()

if(NOT HEADRACE_NVCOMP)
  message(STATUS "Headrace: HEADRACE_NVCOMP is not set, so the benchmarks leave nvCOMP out")
  return()
endif()
# PyPI's package has no unversioned name for the library.
file(GLOB nvcomp_library ${HEADRACE_NVCOMP}/lib*/libnvcomp.so.?)
if(NOT nvcomp_library)
  message(FATAL_ERROR "${HEADRACE_NVCOMP} has no libnvcomp in lib/ or lib64/")
endif()
find_path(CUDA_RUNTIME_INCLUDE_DIR cuda_runtime.h HINTS ${HEADRACE_NVCC}/../../include REQUIRED)
add_benchmark(nvcomp nvcomp_batch.c)
target_include_directories(bench-nvcomp SYSTEM PRIVATE
  ${HEADRACE_NVCOMP}/include ${CUDA_RUNTIME_INCLUDE_DIR})
target_link_libraries(bench-nvcomp PRIVATE ${nvcomp_library})
