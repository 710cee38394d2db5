# Each NAME.cu is one program, bench-ops-NAME, that times array operations beside CUB.

list(GET HEADRACE_CUDA_ARCHS 0 first_arch)
find_library(CUDA_RUNTIME_LIBRARY cudart_static HINTS ${HEADRACE_NVCC}/../.. PATH_SUFFIXES lib64 lib
             REQUIRED)
enable_language(CXX)

file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  add_custom_command(
    OUTPUT ${name}.o
    COMMAND ${HEADRACE_NVCC} -c -std=c++17 -O2 -arch=sm_${first_arch} --extended-lambda
            --expt-relaxed-constexpr -Xcompiler=-fPIC -I${HEADRACE_CCCL}
            -I${PROJECT_SOURCE_DIR}/include -o ${name}.o ${source}
    DEPENDS ${source} harness.cuh types.cuh
    COMMENT "Compiling the benchmark ops/${name}.cu"
    VERBATIM)
  add_executable(bench-ops-${name} EXCLUDE_FROM_ALL ${name}.o)
  set_target_properties(bench-ops-${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(bench-ops-${name}
    PRIVATE headrace ${CUDA_RUNTIME_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS} rt)
  add_dependencies(bench bench-ops-${name})
endforeach()
