# One kernel source, compiled once per instruction set. csrc/simd/level.h picks one at run time.

set(RFOLD_LEVELS baseline)
set(RFOLD_FLAGS_baseline "")
# Ask the compiler, as level.h does: on a Mac its target need not be this machine's.
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" RFOLD_X86_64)
if(RFOLD_X86_64)
  list(APPEND RFOLD_LEVELS avx2 avx512)
  set(RFOLD_FLAGS_avx2 -mavx2 -mfma -mbmi -mbmi2)
  set(RFOLD_FLAGS_avx512 ${RFOLD_FLAGS_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
endif()

function(rfold_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${RFOLD_WERROR}>:-Werror>)
endfunction()

# rfold_add_module(<name> SOURCES <compiled once> KERNELS <compiled per instruction set>)
function(rfold_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;KERNELS")
  pybind11_add_module(${name} ${ARG_SOURCES})
  rfold_warnings(${name})
  target_link_libraries(${name} PRIVATE Threads::Threads)
  install(TARGETS ${name} LIBRARY DESTINATION rfold_fast)
  if(NOT ARG_KERNELS)
    return()
  endif()
  # Baseline objects come first, so the linker keeps their copy of any shared inline function.
  foreach(level IN LISTS RFOLD_LEVELS)
    add_library(${name}_${level} OBJECT ${ARG_KERNELS})
    rfold_warnings(${name}_${level})
    target_compile_definitions(${name}_${level} PRIVATE RFOLD_LEVEL=${level})
    target_compile_options(${name}_${level} PRIVATE
      ${RFOLD_FLAGS_${level}} -ffp-contract=fast -fno-math-errno
      # GCC would leave some loops' sums unfused, and a sum must round alike in any loop.
      $<$<CXX_COMPILER_ID:GNU>:--param=avoid-fma-max-bits=0>)
    target_link_libraries(${name} PRIVATE ${name}_${level})
  endforeach()
endfunction()
