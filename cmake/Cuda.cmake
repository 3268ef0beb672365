# The module `_cuda`: every csrc/*/*.cu, and its bindings.
#
# One nvcc command builds all of it. CMake's own CUDA language would make any failure of nvcc fatal,
# and with AUTO the install must go on without the module.

set(RFOLD_CUDA AUTO CACHE STRING "Build the CUDA module: AUTO (if nvcc can), ON or OFF")
set_property(CACHE RFOLD_CUDA PROPERTY STRINGS AUTO ON OFF)
set(RFOLD_CUDA_ARCHITECTURES "75;80;90" CACHE STRING
  "Compute capabilities, lowest first. 80 also serves 86 and 89; later cards get PTX.")

if(NOT RFOLD_CUDA)
  return()
endif()
string(TOUPPER "${RFOLD_CUDA}" mode)

find_program(RFOLD_NVCC NAMES $ENV{CUDACXX} nvcc
  PATHS ENV CUDA_HOME ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin)
if(NOT RFOLD_NVCC)
  if(NOT mode STREQUAL "AUTO")
    message(FATAL_ERROR "RFOLD_CUDA is on, but nvcc was not found. Put it on the PATH.")
  endif()
  message(STATUS "nvcc was not found, so the CUDA module is left out")
  return()
endif()

# The source is compiled once, to the lowest architecture's PTX, and that is assembled for each.
list(GET RFOLD_CUDA_ARCHITECTURES 0 lowest)
set(flags -gencode=arch=compute_${lowest},code=compute_${lowest})
foreach(architecture IN LISTS RFOLD_CUDA_ARCHITECTURES)
  list(APPEND flags -gencode=arch=compute_${lowest},code=sm_${architecture})
endforeach()

# Without fused multiply-adds, a score has the same bits in each pass that computes it.
list(APPEND flags -std=c++20 -O2 -DNDEBUG --fmad=false --threads=0 --shared --cudart=static
  --expt-relaxed-constexpr
  -Xcompiler=-fPIC,-fvisibility=hidden,-Wall,-Wextra -Xlinker=--exclude-libs=ALL,--strip-all)
if(NOT DEFINED ENV{NVCC_CCBIN})
  list(APPEND flags -ccbin=${CMAKE_CXX_COMPILER})
endif()
if(RFOLD_WERROR)
  list(APPEND flags --Werror=all-warnings -Xcompiler=-Werror
    -Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error)
endif()
foreach(folder IN LISTS Python_INCLUDE_DIRS pybind11_INCLUDE_DIR)
  list(APPEND flags -isystem ${folder})
endforeach()

set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
if(NOT folder)
  set(folder ${PROJECT_BINARY_DIR})
endif()
set(module ${folder}/_cuda.${Python_SOABI}${CMAKE_SHARED_MODULE_SUFFIX})

set(on_failure "")
if(mode STREQUAL "AUTO" AND NOT RFOLD_WERROR)
  set(on_failure || ${CMAKE_COMMAND} -E echo "nvcc failed, so the CUDA module is left out")
endif()

file(GLOB sources CONFIGURE_DEPENDS csrc/*/*.cu csrc/bindings/cuda.cpp)
file(GLOB headers csrc/*/*.h)
add_custom_command(OUTPUT ${module}
  COMMAND ${CMAKE_COMMAND} -E rm -f ${module}
  COMMAND ${RFOLD_NVCC} ${flags} -I${PROJECT_SOURCE_DIR}/csrc ${sources} -o ${module} ${on_failure}
  DEPENDS ${sources} ${headers}
  COMMENT "Building the CUDA module"
  VERBATIM)
add_custom_target(_cuda ALL DEPENDS ${module})
install(PROGRAMS ${module} DESTINATION rfold_fast OPTIONAL)
