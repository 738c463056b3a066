# An op library, and a program that checks it. This folder is a project of its own:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=<where ndops is installed>
#     cmake --build build && ctest --test-dir build

cmake_minimum_required(VERSION 3.21)
project(smoothstep LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(ndops 0.1 REQUIRED)
  enable_testing()
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
      set(CMAKE_CUDA_ARCHITECTURES 75)
    endif()
    enable_language(CUDA)
    # CMake before 3.25.2 doesn't know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA_STANDARD 20)
  endif()
endif()

add_library(smoothstep_ops MODULE smoothstep.cpp)
target_link_libraries(smoothstep_ops PRIVATE ndops::ndops)

if(CMAKE_CUDA_COMPILER_LOADED)
  target_sources(smoothstep_ops PRIVATE smoothstep.cu)
  target_compile_options(smoothstep_ops PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
  # The static runtime looks for the driver only when a kernel is launched, so the library loads on any machine.
  set_target_properties(smoothstep_ops PROPERTIES CUDA_RUNTIME_LIBRARY Static)
endif()

add_executable(smoothstep_check check.cpp)
target_link_libraries(smoothstep_check PRIVATE ndops::testing)
target_compile_definitions(smoothstep_check PRIVATE SMOOTHSTEP_HAS_CUDA=$<BOOL:${CMAKE_CUDA_COMPILER_LOADED}>)
add_dependencies(smoothstep_check smoothstep_ops)
add_test(NAME smoothstep.PassesTheChecksAndIsSavedInAGraph COMMAND smoothstep_check $<TARGET_FILE:smoothstep_ops>)
