/* What the checks of --check can find. A kind of finding has one or more problems, each with its own cure. */
#pragma once

/* Name in the code and in JSON; kind; heading of the access stack; what to do. */
#define PROBLEMS(X)                                                                                                    \
    X(LOCK_CYCLE, "cycle", KIND_LOCK_ORDER, "locked",                                                                  \
      "take these locks in one order everywhere, or let go of one before taking the next")                             \
    X(DEADLOCK, "deadlock", KIND_DEADLOCK, "awaited",                                                                  \
      "these threads stay blocked; take their locks in one order everywhere")                                          \
    X(UNLOCK_NOT_HELD, "unlock-not-held", KIND_LOCK_MISUSE, "unlocked",                                                \
      "look for a path that unlocks twice or never locked; to hand over between threads, use a semaphore")             \
    X(RELOCK, "relock", KIND_LOCK_MISUSE, "locked again",                                                              \
      "this thread stays blocked; unlock on every path, or call a version of the function that does not lock")         \
    X(DESTROY_HELD, "destroy-held", KIND_LOCK_MISUSE, "destroyed",                                                     \
      "unlock it first, and see that no other thread can still reach it")                                              \
    X(FREE_HELD, "free-held", KIND_LOCK_MISUSE, "released",                                                            \
      "unlock it first, and see that no other thread can still reach it")                                              \
    X(EXIT_HOLDING, "exit-holding", KIND_LOCK_MISUSE, "locked",                                                        \
      "unlock it on every way out of the thread, or the next thread that wants it waits for ever")                     \
    X(WAIT_NOT_HELD, "wait-not-held", KIND_LOCK_MISUSE, "awaited",                                                     \
      "lock the mutex before testing the condition, and wait while holding it")                                        \
    X(DOUBLE_CLOSE, "double-close", KIND_FD_MISUSE, "closed again",                                                    \
      "remove one of the two; whenever the number has been reused in between, the second closes somebody else's file") \
    X(USE_AFTER_CLOSE, "use-after-close", KIND_FD_MISUSE, "used",                                                      \
      "close it later, or forget the number when closing; once it has been reused, this goes to somebody else's file") \
    X(CLOSE_OWNED, "close-owned", KIND_FD_MISUSE, "closed",                                                            \
      "call fclose in its place, which also writes what is buffered")                                                  \
    X(LEFT_OPEN, "left-open", KIND_FD_LEAK, "opened",                                                                  \
      "close it on every path; this is harmless if it happens only once in a run")                                     \
    X(USE_AFTER_UNLOAD, "use-after-unload", KIND_USE_AFTER_UNLOAD, "used",                                             \
      "take back the library's callbacks and pointers, and end its threads, before dlclose; or open it with "          \
      "RTLD_NODELETE")                                                                                                 \
    X(UNLOAD_RUNNING, "thread-inside", KIND_UNSAFE_UNLOAD, "unloaded", "end and join that thread before dlclose")      \
    X(UNLOAD_HANDLER, "handler-inside", KIND_UNSAFE_UNLOAD, "unloaded",                                                \
      "put the earlier handler back before dlclose, or in the library's destructor")                                   \
    X(DUPLICATE_LIBRARY, "duplicate", KIND_DUPLICATE_LIBRARY, "loaded",                                                \
      "load it by one path only; each copy has its own variables, and calls may bind to either")                       \
    X(DLOPEN_FAILED, "dlopen-failed", KIND_LOAD_FAILURE, "requested",                                                  \
      "this is harmless if the program can do without it; LD_DEBUG=libs shows where the loader looks")                 \
    X(LIBRARY_NOT_FOUND, "library-not-found", KIND_LOAD_FAILURE, "requested",                                          \
      "put the library beside the assembly, or where the loader looks; ldd shows what else it needs")                  \
    X(ENTRY_NOT_FOUND, "entry-point-not-found", KIND_LOAD_FAILURE, "requested",                                        \
      "compare EntryPoint with what nm -D lists; a C++ function needs extern \"C\", and default visibility")           \
    X(PINVOKE_MISMATCH, "declaration", KIND_PINVOKE_MISMATCH, "bound",                                                 \
      "make the declaration agree: C's long is CLong, size_t is nuint, and bool needs MarshalAs(UnmanagedType.U1)")    \
    X(FREED_RETURNED, "freed-returned", KIND_MARSHAL_MISUSE, "released",                                               \
      "declare the result or out argument as IntPtr, and copy it with Marshal.PtrToStringUTF8")                        \
    X(FREED_LENT, "freed-lent", KIND_MARSHAL_MISUSE, "released",                                                       \
      "if the function takes ownership, pass an IntPtr from Marshal.StringToCoTaskMemUTF8 or NativeMemory.Alloc")      \
    X(FREED_TWICE, "freed-twice", KIND_MARSHAL_MISUSE, "freed again",                                                  \
      "decide which side owns the memory, and free it only there; a SafeHandle frees it once")                         \
    X(FREED_FOREIGN, "freed-foreign", KIND_MARSHAL_MISUSE, "released",                                                 \
      "leave it to its owner, or call the library's own function for freeing it")                                      \
    X(COLLECTED_DELEGATE, "collected-delegate", KIND_CRASH, "crashed",                                                 \
      "keep the delegate in a field for as long as native code may call it, or use [UnmanagedCallersOnly]")            \
    X(MANAGED_DAMAGE, "managed-heap-damage", KIND_CRASH, "crashed",                                                    \
      "find the P/Invoke or unsafe code that was given that memory; check the length that it was told, and that it "   \
      "keeps no pointer after the call")

#define AS_PROBLEM(id, ...) PROBLEM_##id,
typedef enum { PROBLEM_NONE, PROBLEMS(AS_PROBLEM) PROBLEM_COUNT } Problem;
#undef AS_PROBLEM
