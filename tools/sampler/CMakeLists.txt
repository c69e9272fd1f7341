pkg_check_modules(LIBBPF REQUIRED IMPORTED_TARGET GLOBAL libbpf>=1.0)
find_program(BPF_CLANG clang REQUIRED)
find_program(BPFTOOL bpftool REQUIRED PATHS /usr/sbin)

# BPF has no system headers of its own, so it borrows those of the processor that is built for.
set(bpf_includes ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES} ${LIBBPF_INCLUDEDIR})
list(TRANSFORM bpf_includes PREPEND -idirafter)
file(GLOB bpf_files CONFIGURE_DEPENDS bpf/*)
add_custom_command(OUTPUT sampler.skel.h
  COMMAND "${BPF_CLANG}" -target bpf -O2 -g -Wall -Werror -DPM_BPF_FOR_${CMAKE_SYSTEM_PROCESSOR}
          "-ffile-prefix-map=${PROJECT_SOURCE_DIR}=." "-I${PROJECT_SOURCE_DIR}/tools"
          "-I${PROJECT_SOURCE_DIR}/include" ${bpf_includes}
          -c "${CMAKE_CURRENT_SOURCE_DIR}/bpf/sampler.bpf.c" -o unlinked.o
  COMMAND "${BPFTOOL}" gen object sampler.bpf.o unlinked.o # leaves the DWARF out
  COMMAND "${BPFTOOL}" gen skeleton sampler.bpf.o name pm_bpf_skeleton > sampler.skel.h
  DEPENDS ${bpf_files} "${PROJECT_SOURCE_DIR}/include/perfmap/virtual_threads.h" VERBATIM)

pm_add_library(sampler pm_host pm_perfdata PkgConfig::LIBBPF Threads::Threads m)
target_sources(pm_sampler PRIVATE sampler.skel.h)
target_include_directories(pm_sampler SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
