# Also a project by itself, which uses an installed Headrace.
cmake_minimum_required(VERSION 3.21)
if(NOT TARGET headrace::headrace)
  project(headrace_examples C)
  find_package(headrace 0.1 REQUIRED)
endif()

foreach(example image_stats markers ranksum)
  add_executable(${example} ${example}.c)
  target_link_libraries(${example} PRIVATE headrace::headrace)
endforeach()

# The CUDA runtime cannot use the stand-in driver, so running this one takes a real GPU.
if(HEADRACE_HAVE_CUDA AND NOT HEADRACE_SANITIZE)
  list(GET HEADRACE_CUDA_ARCHS 0 first_arch)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/differences)
  file(GLOB device_headers ${PROJECT_SOURCE_DIR}/include/headrace/device/*.h)
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${HEADRACE_NVCC} -std=c++17 -arch=sm_${first_arch} -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/differences.cu -o ${program}
            -L$<TARGET_FILE_DIR:headrace> -lheadrace -Xlinker=-rpath,$<TARGET_FILE_DIR:headrace>
    DEPENDS differences.cu ${device_headers} headrace
    COMMENT "Compiling the example differences.cu"
    VERBATIM)
  add_custom_target(example_differences ALL DEPENDS ${program})
endif()
