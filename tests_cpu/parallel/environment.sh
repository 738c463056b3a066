# shellcheck shell=bash
# Lets mpirun start any number of processes on this machine alone, as any user, from a temporary working folder.
unset NDOPS_THREADS NDOPS_DATA_PARALLEL NDOPS_MPI_PLUGIN
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_plm=isolated OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
# Launchers that start at the same time would race to make one folder.
export OMPI_MCA_orte_tmpdir_base=$PWD
# MPI doesn't free all that it allocates.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:detect_leaks=0
