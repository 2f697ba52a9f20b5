# A folder links only to folders above it in this list.
add_subdirectory(base)
add_subdirectory(comm)
add_subdirectory(device)
add_subdirectory(memory)
add_subdirectory(tensor)

add_subdirectory(scope)
add_subdirectory(kernels)

add_subdirectory(data)
add_subdirectory(embedding)
add_subdirectory(nn)

add_subdirectory(objectives)
add_subdirectory(models)
add_subdirectory(allreduce)

add_subdirectory(train)

add_subdirectory(downpour)

add_subdirectory(io)

add_subdirectory(assess)
add_subdirectory(retrieval)

add_subdirectory(report)

add_subdirectory(mpi)
add_subdirectory(rpc)

add_subdirectory(config)
add_subdirectory(saved)

add_subdirectory(serve)
add_subdirectory(inference)

add_subdirectory(job)

add_subdirectory(parts)
