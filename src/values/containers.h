/* Sees through the classes of libstdc++ that hold text, elements or a pointer. */
#pragma once

#include "values/datum.h"

typedef enum { CONTAINER_NONE, CONTAINER_TEXT, CONTAINER_ELEMENTS, CONTAINER_POINTER } ContainerKind;

typedef struct {
    ContainerKind kind;
    Datum contents; /* an array, or the pointer */
} Container;

/* Of kind CONTAINER_NONE for other types, and if the fields cannot be read or contradict each other. */
Container container_of(Evaluator *evaluator, Datum object);

/* The size that the ABI gives a class which programs often only declare, or 0. */
uint64_t container_declared_size(Type *declaration);
