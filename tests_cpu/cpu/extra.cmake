# These loops touch every element of every array in the tests.
set_source_files_properties(cpu/arrays.cpp PROPERTIES COMPILE_OPTIONS -O2)

# The instruction set is chosen once in a process, so each needs a run of its own.
foreach(isa avx2 baseline)
  add_test(NAME cpu.AllTestsPassOn_${isa} COMMAND cpu_tests --gtest_brief=1)
  set_tests_properties(cpu.AllTestsPassOn_${isa} PROPERTIES ENVIRONMENT NDOPS_ISA=${isa} LABELS cpu TIMEOUT 600)
endforeach()
# Only the register tiles have a version for SSSE3.
add_test(NAME cpu.TileTestsPassOn_ssse3
  COMMAND cpu_tests --gtest_brief=1 --gtest_filter=InstructionSet.*:*Matmul.*:FusedProduct.*:*Attention*:FusedLstm.*:Convolution.*)
set_tests_properties(cpu.TileTestsPassOn_ssse3 PROPERTIES ENVIRONMENT NDOPS_ISA=ssse3 LABELS cpu TIMEOUT 600)
