# A user's project. It has only C, unless WITH_CXX is on.

cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C)
enable_testing()

set(LIBRARY ndops::ndops CACHE STRING "The target to link")

if(GIT_URL)
  include(FetchContent)
  # Users need only the first line of this call. The folder is for ccache's sake.
  set(folder "${FETCHCONTENT_BASE_DIR}/ndops-src/${PLACE_IN_SOURCES}")
  FetchContent_Declare(ndops GIT_REPOSITORY "${GIT_URL}" GIT_TAG main
    BINARY_DIR "${folder}" PATCH_COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}")
  FetchContent_MakeAvailable(ndops)
else()
  find_package(ndops ${WANTED_VERSION} REQUIRED)
endif()

add_executable(run_graph run_graph.c)
target_link_libraries(run_graph PRIVATE ${LIBRARY})
set_target_properties(run_graph PROPERTIES INSTALL_RPATH "$ORIGIN/../lib")
install(TARGETS run_graph)

if(WITH_CXX)
  add_subdirectory(cxx)
endif()
