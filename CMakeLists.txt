cmake_minimum_required(VERSION 3.20)
project(inquest VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

option(INQUEST_WERROR "Treat warnings as errors" OFF)
option(INQUEST_SANITIZE "Build the command with ASan and UBSan, and the agent with trapping UBSan" OFF)
option(INQUEST_UNIT_TESTS "Build the unit tests and fuzz targets" OFF)
option(INQUEST_LIBFUZZER "Build the fuzz targets with clang's libFuzzer" OFF)

include(GNUInstallDirs)
include(CheckSymbolExists)
set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
check_symbol_exists(_dl_find_object dlfcn.h HAVE_DL_FIND_OBJECT)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" OR NOT HAVE_DL_FIND_OBJECT)
  message(FATAL_ERROR "inquest needs x86-64 Linux with glibc 2.35 or later")
endif()

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -ffunction-sections -fdata-sections
                    -fasynchronous-unwind-tables $<$<BOOL:${INQUEST_WERROR}>:-Werror>)
add_link_options(LINKER:--gc-sections LINKER:--as-needed LINKER:--build-id LINKER:-z,now)
if(INQUEST_SANITIZE)
  set(SANITIZE -fsanitize=address,undefined -fno-sanitize-recover=all
               $<$<BOOL:${INQUEST_LIBFUZZER}>:-fsanitize=fuzzer-no-link>)
endif()

# inquest_folder(NAME USES folder... [LIBRARIES library...]) makes a library of src/NAME. Its files may include only
# their own folder and those that it uses; tests/test_architecture.py holds them to that.
function(inquest_folder name)
  cmake_parse_arguments(ARG "" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${name}/*.c)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC src)
  target_link_libraries(${name} PUBLIC ${ARG_USES} ${ARG_LIBRARIES})
  target_compile_options(${name} PUBLIC ${SANITIZE})
  target_link_options(${name} PUBLIC ${SANITIZE})
  set_property(GLOBAL APPEND PROPERTY INQUEST_FOLDERS ${name})
endfunction()

find_package(PkgConfig REQUIRED)
pkg_check_modules(ELFUTILS REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(COMPRESSION REQUIRED IMPORTED_TARGET zlib libdeflate liblzma libzstd)
pkg_check_modules(EDIT REQUIRED IMPORTED_TARGET libedit)
find_package(Threads REQUIRED)
find_library(ZYDIS Zydis REQUIRED)
find_library(IBERTY iberty REQUIRED)
find_path(IBERTY_HEADERS demangle.h PATH_SUFFIXES libiberty REQUIRED)

inquest_folder(base)
inquest_folder(layout USES base)
inquest_folder(unwind USES base)
inquest_folder(mark USES base)
inquest_folder(census USES mark layout base)
inquest_folder(model USES layout base)
inquest_folder(target USES model unwind layout base LIBRARIES PkgConfig::COMPRESSION Threads::Threads)
inquest_folder(symbols USES model unwind layout base LIBRARIES PkgConfig::ELFUTILS PkgConfig::COMPRESSION ${IBERTY}
               Threads::Threads)
inquest_folder(dotnet USES symbols target model unwind layout base)
inquest_folder(stacks USES dotnet symbols target model unwind layout base LIBRARIES ${ZYDIS} Threads::Threads)
inquest_folder(values USES stacks symbols target model layout base)
inquest_folder(code USES values stacks dotnet symbols target model unwind layout base LIBRARIES ${ZYDIS})
inquest_folder(dump USES target model unwind layout base LIBRARIES PkgConfig::COMPRESSION)
inquest_folder(waits USES dotnet stacks symbols target model mark layout base)
inquest_folder(profile USES waits dump stacks dotnet symbols target model layout base LIBRARIES PkgConfig::JANSSON)
inquest_folder(heap USES dotnet stacks symbols target model census mark unwind layout base LIBRARIES Threads::Threads)
inquest_folder(interop USES heap stacks dotnet symbols target model layout base)
inquest_folder(footprint USES heap stacks target model base LIBRARIES PkgConfig::JANSSON)
inquest_folder(diagnose USES heap stacks dotnet symbols target model census unwind layout base LIBRARIES PkgConfig::JANSSON
               ${ZYDIS})
inquest_folder(analyze USES footprint dotnet diagnose heap waits stacks symbols target model layout base)
inquest_folder(launch USES interop diagnose stacks dotnet symbols target model layout base LIBRARIES Threads::Threads)
inquest_folder(report USES model layout base LIBRARIES PkgConfig::JANSSON PkgConfig::COMPRESSION)
inquest_folder(logs USES report diagnose symbols model layout base LIBRARIES PkgConfig::JANSSON)
inquest_folder(triage USES logs analyze stacks symbols target model layout base)
inquest_folder(doctor USES launch dotnet symbols target model layout base)
get_property(ALL_FOLDERS GLOBAL PROPERTY INQUEST_FOLDERS)
inquest_folder(cli USES ${ALL_FOLDERS} LIBRARIES PkgConfig::EDIT)
include(src/report/html/embed.cmake)
target_include_directories(symbols SYSTEM PRIVATE ${IBERTY_HEADERS})
target_compile_definitions(report PUBLIC INQUEST_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH AGENT_FROM_BIN ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/inquest)
target_compile_definitions(launch PRIVATE AGENT_FROM_BIN="${AGENT_FROM_BIN}")

add_executable(inquest src/main.c)
target_link_libraries(inquest PRIVATE cli)
add_custom_command(TARGET inquest POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink inquest inquest-memcheck
                   WORKING_DIRECTORY ${CMAKE_BINARY_DIR})

# The agent compiles the shared folders again, with its own rules: ASan cannot run inside an allocator, fortified calls
# would come back to its own checks, and a lazily bound call needs more stack than a fiber may have.
# libinquest-crash.so is the same code without the heap.
file(GLOB_RECURSE HEAP_SOURCES CONFIGURE_DEPENDS src/agent/checks/*.c src/agent/heap/*.c src/agent/intercept/*.c src/agent/leaks/*.c
     src/agent/production/*.c src/agent/ranges/*.c src/census/*.c src/mark/*.c)
list(FILTER HEAP_SOURCES EXCLUDE REGEX "/intercept/(next|process|signals)\\.c$")
file(GLOB HEAP_STACK_SOURCES src/agent/stacks/capture.c src/agent/stacks/depot.c)
file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS src/agent/*.c src/unwind/*.c src/layout/*.c)
list(REMOVE_ITEM CORE_SOURCES ${HEAP_SOURCES} ${HEAP_STACK_SOURCES})
list(FILTER CORE_SOURCES EXCLUDE REGEX "_checker\\.c$")
add_library(agent_core OBJECT ${CORE_SOURCES} src/base/escape.c src/base/maps.c src/base/sink.c src/base/system.c
            src/base/writer.c)
target_include_directories(agent_core PUBLIC src)
target_compile_options(agent_core PUBLIC -U_FORTIFY_SOURCE -fno-stack-protector -fno-plt -ftls-model=initial-exec
                       -fno-strict-aliasing -fno-delete-null-pointer-checks)
target_link_options(agent_core PUBLIC LINKER:-z,initfirst LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic-functions)
if(INQUEST_SANITIZE)
  target_compile_options(agent_core PUBLIC -fsanitize=undefined -fsanitize-undefined-trap-on-error
                         -fno-sanitize=null,nonnull-attribute,pointer-overflow,alignment)
endif()
add_library(agent SHARED ${HEAP_SOURCES} ${HEAP_STACK_SOURCES} src/agent/heap_checker.c src/base/cgroup.c)
add_library(crash_agent SHARED src/agent/no_checker.c)
target_link_libraries(agent PRIVATE agent_core)
target_link_libraries(crash_agent PRIVATE agent_core)
set_target_properties(agent PROPERTIES OUTPUT_NAME inquest)
set_target_properties(crash_agent PROPERTIES OUTPUT_NAME inquest-crash)

# A report names a replaced function by its frame; see src/agent/intercept/next.h.
set(KEEP_FRAMES -fno-builtin -fno-optimize-sibling-calls)
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  list(APPEND KEEP_FRAMES -fno-ipa-icf -fno-reorder-blocks-and-partition -fno-partial-inlining)
endif()
file(GLOB INTERCEPT_SOURCES src/agent/intercept/*.c src/agent/checks/*.c)
set_source_files_properties(${INTERCEPT_SOURCES} PROPERTIES COMPILE_OPTIONS "${KEEP_FRAMES}")

configure_file(gdb/inquest.py inquest.py COPYONLY)

# Manual pages and completions are made from the command tables.
add_custom_command(OUTPUT inquest.bash _inquest DEPENDS inquest VERBATIM
                   COMMAND inquest manual man1
                   COMMAND inquest completion bash > inquest.bash
                   COMMAND inquest completion zsh > _inquest)
add_custom_target(manuals ALL DEPENDS inquest.bash _inquest)

install(TARGETS inquest)
install(FILES ${CMAKE_BINARY_DIR}/inquest-memcheck TYPE BIN)
install(DIRECTORY ${CMAKE_BINARY_DIR}/man1 TYPE MAN)
install(FILES ${CMAKE_BINARY_DIR}/inquest.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME inquest)
install(FILES ${CMAKE_BINARY_DIR}/_inquest DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES README.md CONTRIBUTING.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)
install(FILES gdb/inquest.py DESTINATION ${CMAKE_INSTALL_LIBDIR}/inquest)
install(DIRECTORY include/inquest TYPE INCLUDE)
install(TARGETS agent crash_agent DESTINATION ${CMAKE_INSTALL_LIBDIR}/inquest)

if(INQUEST_UNIT_TESTS)
  add_subdirectory(tests/unit)
  add_subdirectory(tests/fuzz)
endif()
