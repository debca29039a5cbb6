/* The parts of the DAC's interfaces that several files need: the slots of methods, and the layouts of their answers.
 * The runtime specifies them in sospriv.idl, xclrdata.idl and dacprivate.h, and they do not change. What only one file
 * needs stands in that file. */
#pragma once

#include "dotnet/context_x86_64.h"

typedef struct {
    uint32_t first;
    uint16_t second;
    uint16_t third;
    uint8_t rest[8];
} InterfaceId;

enum {
    RESULT_OK,
    RESULT_FALSE,
    RESULT_NOT_IMPLEMENTED = (int32_t)0x80004001,
    RESULT_NO_INTERFACE = (int32_t)0x80004002,
    RESULT_FAILED = (int32_t)0x80004005
};

enum { SOS_INTERFACE_COUNT = 16 };

/* IXCLRDataProcess; and ISOSDacInterface at 1, followed by its numbered successors. */
extern const InterfaceId PROCESS_INTERFACE, sos_interfaces[SOS_INTERFACE_COUNT];

enum { UNKNOWN_QUERY, UNKNOWN_RELEASE = 2, PROCESS_FLUSH };

/* Of ISOSDacInterface. */
enum {
    SOS_THREAD_STORE = 3,     /* GetThreadStoreData */
    SOS_DOMAIN_STORE = 4,     /* GetAppDomainStoreData */
    SOS_DOMAIN_LIST = 5,      /* GetAppDomainList */
    SOS_ASSEMBLY_LIST = 9,    /* GetAssemblyList */
    SOS_MODULE_DATA = 13,     /* GetModuleData */
    SOS_MODULE_MAP = 14,      /* TraverseModuleMap */
    SOS_MODULE_LIST = 15,     /* GetAssemblyModuleList */
    SOS_THREAD_DATA = 17,     /* GetThreadData */
    SOS_METHOD_DATA = 20,     /* GetMethodDescData */
    SOS_METHOD_AT = 21,       /* GetMethodDescPtrFromIP */
    SOS_METHOD_NAME = 22,     /* GetMethodDescName */
    SOS_METHOD_OF_FRAME = 23, /* GetMethodDescPtrFromFrame */
    SOS_FROM_TOKEN = 24,      /* GetMethodDescFromToken */
    SOS_OBJECT_DATA = 33,     /* GetObjectData */
    SOS_TYPE_NAME = 36,       /* GetMethodTableName */
    SOS_TYPE_DATA = 37,       /* GetMethodTableData */
    SOS_TYPE_FIELDS = 39,     /* GetMethodTableFieldData */
    SOS_FIELD_DATA = 42,      /* GetFieldDescData */
    SOS_FILE_NAME = 45,       /* GetPEFileName */
    SOS_GC_DATA = 46,         /* GetGCHeapData */
    SOS_MODULE_STATICS = 57,  /* GetDomainLocalModuleDataFromModule */
    SOS_GLOBALS = 70,         /* GetUsefulGlobals */
};

typedef struct {
    Address array;
    Address string;
    Address object;
    Address exception;
    Address free;
} SosGlobals;

typedef struct {
    int32_t count;
    int32_t unstarted;
    int32_t background;
    int32_t pending;
    int32_t dead;
    Address first;
    Address finalizer;
    Address collector;
    uint32_t host;
} SosThreadStore;

typedef struct {
    uint32_t managed_id;
    uint32_t inner_tid;
    uint32_t state;
    uint32_t is_cooperative;
    Range allocation; /* its allocation context */
    Address unused_context;
    Address domain;
    Address frame;
    uint32_t lock_count;
    Address nested_exception;
    Address unused[2];
    Address exception_handle; /* of the last one that it threw */
    Address next;
} SosThread;

typedef struct {
    Address address;
    Address file;
    Address base;
    Address metadata;
    uint64_t metadata_size;
    Address assembly;
    uint32_t is_dynamic;
    uint32_t has_file;
    uint64_t unused[2];
    uint32_t flags;
    Address maps[7]; /* from type definitions, type references, methods, fields, member references, files, modules */
    Address loader_allocator;
    Address thunk_heap;
    uint64_t index;
} SosModule;

typedef struct {
    uint32_t is_free;
    Address module;
    Address ee_class;
    Address parent;
    uint16_t interfaces;
    uint16_t methods;
    uint16_t slots;
    uint16_t virtuals;
    uint32_t base_size;
    uint32_t component_size;
    uint32_t token;
    uint32_t attributes;
    uint32_t is_shared;
    uint32_t is_dynamic;
    uint32_t has_references;
} SosType;

typedef struct {
    uint32_t has_code;
    uint32_t is_dynamic;
    uint16_t slot;
    Address code;
    Address code_slot;
    Address address;
    Address type;
    Address module;
    uint32_t token;
    Address gc_info;
    Address unused;
    Address dynamic_method; /* its object */
    Address requested_ip;
    uint64_t rejit[7];
} SosMethod;

typedef struct {
    uint32_t is_server;
    uint32_t is_consistent; /* false within a collection */
    uint32_t heap_count;
    uint32_t last_generation;
} SosGc;
