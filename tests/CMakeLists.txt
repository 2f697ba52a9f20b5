find_package(GTest REQUIRED)
include(GoogleTest)

# Any number of ranks, as any user, over shared memory alone. The sanitizers cannot see into MPI or
# gRPC.
set(spate_mpi_environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PMIX_MCA_gds=hash
  ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=ignore_noninstrumented_modules=1)
if(SPATE_SANITIZE)
  list(APPEND spate_mpi_environment OMPI_MCA_memory=^patcher)  # it would overwrite their mmap()
endif()

add_subdirectory(base)
add_subdirectory(comm)
add_subdirectory(device)
add_subdirectory(memory)
add_subdirectory(tensor)
add_subdirectory(scope)
add_subdirectory(kernels)
add_subdirectory(cuda)
add_subdirectory(data)
add_subdirectory(embedding)
add_subdirectory(nn)
add_subdirectory(objectives)
add_subdirectory(train)
add_subdirectory(allreduce)
add_subdirectory(downpour)
add_subdirectory(io/input)
add_subdirectory(io/model)
add_subdirectory(assess)
add_subdirectory(retrieval)
if(NOT SPATE_SANITIZE STREQUAL thread)  # it cannot see how gRPC hands data between threads
  add_subdirectory(rpc)
endif()
add_subdirectory(config)
add_subdirectory(job)
add_subdirectory(serve)
add_subdirectory(cli)
if(TARGET spate_python)
  add_subdirectory(python)
endif()
