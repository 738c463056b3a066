# Tests that start several processes. Each is a function of run.sh whose name starts with a capital.

add_executable(parallel_training training.cpp)
target_link_libraries(parallel_training PRIVATE ndops::ndops Threads::Threads)

set(mpirun none)
if(TARGET ndops_mpi AND MPIEXEC_EXECUTABLE)
  set(mpirun "${MPIEXEC_EXECUTABLE}")
  add_dependencies(parallel_training ndops_mpi)
  add_executable(parallel_own_mpi own_mpi.cpp)
  target_compile_definitions(parallel_own_mpi PRIVATE ${NDOPS_MPI_DEFINITIONS})
  target_link_libraries(parallel_own_mpi PRIVATE ndops::ndops MPI::MPI_C Threads::Threads)
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS run.sh)
file(STRINGS run.sh functions REGEX "^[A-Z][A-Za-z]+\\(\\) {")
string(REGEX MATCHALL "[A-Z][A-Za-z]+\\(\\)" names "${functions}")
string(REPLACE "()" "" names "${names}")
if(NOT NDOPS_HAS_CUDA)
  list(FILTER names EXCLUDE REGEX "^Emulated")
endif()
foreach(name IN LISTS names)
  add_test(NAME parallel.${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run.sh" ${name}
    $<TARGET_FILE_DIR:parallel_training> $<TARGET_FILE:ndops> "${mpirun}")
  set_tests_properties(parallel.${name} PROPERTIES LABELS parallel SKIP_RETURN_CODE 77 TIMEOUT 600)
  if(name MATCHES "^Emulated")
    set_tests_properties(parallel.${name} PROPERTIES ENVIRONMENT "NDOPS_CUDA_PLUGIN=$<TARGET_FILE:ndops_cuda_emulated>")
  endif()
endforeach()
