cmake_minimum_required(VERSION 3.24)
project(rfold_fast LANGUAGES CXX)

if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
    OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 14)
    OR MSVC)
  message(FATAL_ERROR "rfold_fast needs GCC 11 or Clang 14, or later, and on Windows, WSL. "
    "This is ${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}; set CXX to another compiler.")
endif()

option(RFOLD_WERROR "Treat compiler warnings as errors" OFF)
option(RFOLD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move code from one instruction set into another's callers.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

if(RFOLD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

include_directories(csrc)
include(cmake/InstructionSets.cmake)
include(cmake/Cuda.cmake)

add_subdirectory(csrc/dhrf)
add_subdirectory(csrc/ensemble)
add_subdirectory(csrc/layout)
add_subdirectory(csrc/pairs)
add_subdirectory(csrc/rowcol)
add_subdirectory(csrc/scan)
add_subdirectory(csrc/simd)
add_subdirectory(csrc/text)
add_subdirectory(csrc/unet)
