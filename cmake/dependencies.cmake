# Finds what the chosen options need, and stops with one message that names all that is missing. Everything comes from
# the system; nothing is downloaded.

set(ndops_missing "")
set(ndops_missing_packages "")

# Notes `what`, and its Debian package, unless the variable `found` is true.
macro(ndops_need found what package)
  if(NOT ${found})
    string(APPEND ndops_missing "  ${what}\n")
    list(APPEND ndops_missing_packages ${package})
  endif()
endmacro()

macro(ndops_need_package name package)
  find_package(${name} QUIET)
  ndops_need(${name}_FOUND ${name} ${package})
endmacro()

# Defines PkgConfig::NDOPS_<name>. The prefix keeps pkg-config's cached variables apart from a parent project's.
macro(ndops_need_module name module header package)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(NDOPS_${name} QUIET IMPORTED_TARGET ${module})
  else()
    find_file(NDOPS_${name}_FOUND ${header} NO_CACHE)
  endif()
  ndops_need(NDOPS_${name}_FOUND ${name} ${package})
endmacro()

find_package(Threads REQUIRED)
find_package(PkgConfig QUIET)
ndops_need(PKG_CONFIG_FOUND pkg-config pkg-config)
find_package(OpenMP QUIET COMPONENTS CXX)
ndops_need(OpenMP_CXX_FOUND "OpenMP for ${CMAKE_CXX_COMPILER}" libomp-dev)  # GCC always has its own
ndops_need_package(fmt libfmt-dev)
ndops_need_package(CLI11 libcli11-dev)
ndops_need_package(nlohmann_json nlohmann-json3-dev)
ndops_need_package(FastFloat libfast-float-dev)

find_program(NDOPS_FLATC flatc)
ndops_need(NDOPS_FLATC flatc flatbuffers-compiler)
if(NDOPS_FLATC)
  find_package(FlatBuffers QUIET NAMES FlatBuffers flatbuffers)
else()
  find_file(FlatBuffers_FOUND flatbuffers/flatbuffers.h NO_CACHE)  # its CMake package fails without flatc
endif()
ndops_need(FlatBuffers_FOUND FlatBuffers libflatbuffers-dev)
find_path(NDOPS_RANDOM123_DIR Random123/philox.h)
ndops_need(NDOPS_RANDOM123_DIR Random123 librandom123-dev)
find_program(NDOPS_PROTOC protoc)
ndops_need(NDOPS_PROTOC protoc protobuf-compiler)
find_file(NDOPS_ONNX_SCHEMA onnx/onnx.proto)
ndops_need(NDOPS_ONNX_SCHEMA "ONNX's schema" libonnx-dev)

ndops_need_module(Highway "libhwy-contrib;libhwy" hwy/highway.h libhwy-dev)
ndops_need_module(XxHash libxxhash xxhash.h libxxhash-dev)
ndops_need_module(Utf8proc libutf8proc utf8proc.h libutf8proc-dev)
ndops_need_module(Protobuf protobuf-lite google/protobuf/message_lite.h libprotobuf-dev)
# libzip's CMake package fails unless its command-line tools are installed.
ndops_need_module(LibZip libzip zip.h libzip-dev)
ndops_need_module(Zlib zlib zlib.h zlib1g-dev)

# Debian installs OpenBLAS's builds side by side. The OpenMP one shares its threads with ndops's kernels.
set(ndops_pkg_config_path "$ENV{PKG_CONFIG_PATH}")
set(ENV{PKG_CONFIG_PATH} "${ndops_pkg_config_path}:/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/pkgconfig")
ndops_need_module(OpenBLAS openblas openblas_config.h libopenblas-openmp-dev)
set(ENV{PKG_CONFIG_PATH} "${ndops_pkg_config_path}")

if(NDOPS_BUILD_TESTS)
  ndops_need_package(GTest libgtest-dev)
  ndops_need_package(rapidcheck librapidcheck-dev)
  find_file(ndops_gmock gmock/gmock.h NO_CACHE)
  if(NOT TARGET GTest::gmock)
    ndops_need(ndops_gmock GoogleMock libgmock-dev)
  endif()
endif()
if(NDOPS_BUILD_BENCH)
  ndops_need_package(benchmark libbenchmark-dev)
endif()
if(NDOPS_BUILD_JAVA OR NDOPS_BUILD_PYTHON)
  find_program(ndops_patchelf patchelf NO_CACHE)
  ndops_need(ndops_patchelf patchelf patchelf)
endif()
if(NDOPS_BUILD_JAVA)
  find_program(ndops_javac javac HINTS "${JAVA_HOME}" ENV JAVA_HOME PATH_SUFFIXES bin NO_CACHE)
  ndops_need(ndops_javac "a JDK" default-jdk-headless)
  if(NDOPS_BUILD_TESTS)
    find_file(ndops_junit junit-jupiter-api.jar PATHS /usr/share/java PATH_SUFFIXES junit5 NO_CACHE)
    ndops_need(ndops_junit "JUnit 5" junit5)
  endif()
endif()
if(NDOPS_BUILD_PYTHON)
  # FindPython would settle on an interpreter before the package has chosen one.
  set(python python3)
  if(Python_EXECUTABLE)
    set(python "${Python_EXECUTABLE}")
  endif()
  execute_process(COMMAND "${python}" -c "import sysconfig; print(sysconfig.get_path('include'))"
    OUTPUT_VARIABLE python_include OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_file(ndops_python_h Python.h PATHS "${python_include}" NO_DEFAULT_PATH NO_CACHE)
  ndops_need(ndops_python_h "Python's headers" python3-dev)
endif()

if(ndops_missing_packages)
  list(JOIN ndops_missing_packages " " packages)
  message(FATAL_ERROR "ndops needs these, which weren't found:\n${ndops_missing}"
    "On Debian or Ubuntu, install them with:\n  sudo apt-get install ${packages}\n")
endif()

# The tests and benchmarks call these two directly.
foreach(name OpenBLAS XxHash)
  if(NOT TARGET PkgConfig::${name})
    add_library(PkgConfig::${name} ALIAS PkgConfig::NDOPS_${name})
  endif()
endforeach()
