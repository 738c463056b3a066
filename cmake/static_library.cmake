# libndops.a, from the objects of the shared library.
#
# Ops and kernels register themselves, and nothing refers to their files, so a linker would leave those out of an
# ordinary archive. This one has a single member: all the objects, linked together.

set(objects "")
foreach(layer IN LISTS ndops_layers)
  list(APPEND objects "$<TARGET_OBJECTS:${layer}>")
endforeach()
set(prelinked "${PROJECT_BINARY_DIR}/ndops_$<CONFIG>.o")
set(finish_lto "")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  set(finish_lto -flinker-output=nolto-rel)
endif()
add_custom_command(
  OUTPUT "${prelinked}"
  COMMAND "${CMAKE_CXX_COMPILER}" -r -nostdlib ${finish_lto} -o "${prelinked}" ${objects}
  # A program's own static initialisers would otherwise run first, and find no ops. A priority puts the library's
  # ahead of them, as those of a shared library are.
  COMMAND "${CMAKE_OBJCOPY}" --rename-section .init_array=.init_array.00101 "${prelinked}"
  DEPENDS ${ndops_layers} ${objects}
  COMMENT "Linking the library's objects into one" COMMAND_EXPAND_LISTS VERBATIM)

add_library(ndops_static STATIC "${prelinked}")
add_library(ndops::static ALIAS ndops_static)
ndops_public_headers(ndops_static)
set_target_properties(ndops_static PROPERTIES
  OUTPUT_NAME ndops EXPORT_NAME static LINKER_LANGUAGE C ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# Appends to NDOPS_STATIC_FLAGS the linker's flags for targets, library files and library names.
function(ndops_add_static_flags)
  foreach(item IN LISTS ARGN)
    if(TARGET "${item}")
      get_target_property(type ${item} TYPE)
      get_target_property(imported ${item} IMPORTED)
      if(imported AND NOT type STREQUAL "INTERFACE_LIBRARY")
        get_target_property(file ${item} LOCATION)
        ndops_add_static_flags("${file}")
      endif()
      get_target_property(libraries ${item} INTERFACE_LINK_LIBRARIES)
      if(libraries)
        ndops_add_static_flags(${libraries})
      endif()
    elseif(item MATCHES "^(/.*)/lib([^/]+)\\.(a|so[.0-9]*)$")
      if(NOT CMAKE_MATCH_1 IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
        list(APPEND NDOPS_STATIC_FLAGS "-L${CMAKE_MATCH_1}" "-Wl,-rpath,${CMAKE_MATCH_1}")
      endif()
      list(APPEND NDOPS_STATIC_FLAGS -l${CMAKE_MATCH_2})
    elseif(item MATCHES "^-")
      list(APPEND NDOPS_STATIC_FLAGS ${item})
    elseif(item MATCHES "^[A-Za-z0-9_+-]+$")
      list(APPEND NDOPS_STATIC_FLAGS -l${item})
    endif()
  endforeach()
  set(NDOPS_STATIC_FLAGS "${NDOPS_STATIC_FLAGS}" PARENT_SCOPE)
endfunction()

# Installed, it names its dependencies by plain flags, so finding the package never looks for their -dev packages.
# The C++ runtime is among them for the sake of programs that a C compiler links.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
set(NDOPS_STATIC_FLAGS "")
ndops_add_static_flags(${ndops_dependencies} ${cxx_runtime})
list(REMOVE_DUPLICATES NDOPS_STATIC_FLAGS)
foreach(library IN LISTS ndops_dependencies cxx_runtime)
  target_link_libraries(ndops_static INTERFACE "$<BUILD_INTERFACE:$<LINK_ONLY:${library}>>")
endforeach()
foreach(flag IN LISTS NDOPS_STATIC_FLAGS)
  target_link_libraries(ndops_static INTERFACE "$<INSTALL_INTERFACE:${flag}>")
endforeach()
