# Compiles each .cu file to a fat binary and embeds them all in one generated C file.
# Without nvcc the list of modules is empty, which makes the library CPU-only.

option(HEADRACE_CUDA "Build the CUDA kernels if nvcc is found" ON)
set(HEADRACE_CUDA_ARCHS "75;80;86;90;100;120" CACHE STRING
    "Compute capabilities to compile for; the first also gets PTX, for every other GPU")
set(HEADRACE_NVCC_FLAGS "" CACHE STRING "More flags for nvcc, as a list")
set(HEADRACE_KERNELS_FROM "" CACHE PATH "Another build of this tree, whose fat binaries to use")

if(HEADRACE_CUDA)
  find_program(HEADRACE_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
endif()

set(HEADRACE_HAVE_CUDA OFF)
if(HEADRACE_CUDA AND HEADRACE_NVCC)
  # An older toolkit builds the targets that it knows; the PTX serves the newer GPUs.
  execute_process(COMMAND ${HEADRACE_NVCC} --list-gpu-code OUTPUT_VARIABLE known_archs)
  set(gencode "")
  foreach(arch IN LISTS HEADRACE_CUDA_ARCHS)
    if(known_archs MATCHES "sm_${arch}\n")
      if(NOT gencode)
        list(APPEND gencode -gencode=arch=compute_${arch},code=compute_${arch})
      endif()
      list(APPEND gencode -gencode=arch=compute_${arch},code=sm_${arch})
      list(APPEND built_archs ${arch})
    endif()
  endforeach()
  if(NOT gencode)
    message(FATAL_ERROR "${HEADRACE_NVCC} knows none of the targets ${HEADRACE_CUDA_ARCHS}")
  endif()
  set(HEADRACE_HAVE_CUDA ON)
  message(STATUS "Headrace: CUDA kernels for compute capabilities ${built_archs}")
else()
  message(STATUS "Headrace: building without nvcc, so for the CPU only")
endif()

function(headrace_compile_kernels source fatbin)
  if(HEADRACE_KERNELS_FROM)
    string(REPLACE ${PROJECT_BINARY_DIR} ${HEADRACE_KERNELS_FROM} built ${fatbin})
    add_custom_command(OUTPUT ${fatbin} COMMAND ${CMAKE_COMMAND} -E copy ${built} ${fatbin}
                       DEPENDS ${built} VERBATIM)
    return()
  endif()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  # Fused multiply-add would change the last bits of restored pixels.
  add_custom_command(
    OUTPUT ${fatbin}
    COMMAND ${HEADRACE_NVCC} -fatbin -std=c++17 -O3 -fmad=false --threads 0 ${gencode}
            ${HEADRACE_NVCC_FLAGS} -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src
            -MD -MF ${fatbin}.d -o ${fatbin} ${source}
    DEPENDS ${source}
    DEPFILE ${fatbin}.d
    COMMENT "Compiling the kernels of ${name}"
    VERBATIM)
endfunction()

# Appends to `images` and `entries` what makes `file`, and a NUL, an hr_module_image called `name`.
function(headrace_embed name file)
  string(MAKE_C_IDENTIFIER "hr_image_${name}" symbol)
  string(APPEND images
    "__asm__(\".pushsection .rodata\\n.balign 64\\n${symbol}:\\n\"\n"
    "        \".incbin \\\"${file}\\\"\\n.byte 0\\n.popsection\");\n"
    "extern __attribute__((visibility(\"hidden\"))) const char ${symbol}[];\n")
  string(APPEND entries "    {\"${name}\", ${symbol}},\n")
  set(images "${images}" PARENT_SCOPE)
  set(entries "${entries}" PARENT_SCOPE)
endfunction()

function(headrace_embed_kernels output)
  set(folder ${PROJECT_BINARY_DIR}/kernels)
  file(MAKE_DIRECTORY ${folder})
  set(images "")
  set(entries "")
  set(fatbins "")
  set(headers "")
  if(HEADRACE_HAVE_CUDA)
    foreach(source IN LISTS ARGN)
      get_filename_component(name ${source} NAME_WE)
      headrace_compile_kernels(${source} ${folder}/${name}.fatbin)
      headrace_embed(${name} ${folder}/${name}.fatbin)
      list(APPEND fatbins ${folder}/${name}.fatbin)
    endforeach()
    # What NVRTC needs to build kernels around a caller's source.
    file(GLOB headers CONFIGURE_DEPENDS include/headrace/device/*.h src/core/basics.h
         src/cuda/*.cuh src/ops/custom*.cuh src/ops/sweep*.cuh src/ops/sweep_params.h)
  endif()
  set(module_entries "${entries}")
  set(entries "")
  foreach(header IN LISTS headers)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${header})
    string(REGEX REPLACE "^(include|src)/" "" name ${name})
    headrace_embed(${name} ${header})
  endforeach()
  file(CONFIGURE OUTPUT ${folder}/images.c CONTENT
"#include \"cuda/kernels.h\"
@images@
const hr_module_image hr_module_images[] = {
@module_entries@    {NULL, NULL}};
const hr_module_image hr_header_images[] = {
@entries@    {NULL, NULL}};
" @ONLY)
  set_source_files_properties(${folder}/images.c PROPERTIES OBJECT_DEPENDS "${fatbins};${headers}")
  set(${output} ${folder}/images.c ${fatbins} PARENT_SCOPE)
endfunction()
