/* Bytes of a process that are replaced only while it runs under our eyes, such as those of breakpoints. */
#pragma once

#include "stacks/scene.h"

typedef struct {
    Address address;
    uint8_t original;
    uint8_t replacement;
} Replaced;

/* All zeros is an empty one. */
typedef struct {
    VECTOR(Replaced) bytes;
    Index places;
    bool is_lifted; /* the originals are back */
} Overlay;

/* A byte that is replaced already keeps its first original. */
Error *overlay_write(Overlay *overlay, const Scene *scene, Address address, const void *bytes, size_t size);

/* NULL unless it has been replaced since overlay_clear. */
const Replaced *overlay_at(const Overlay *overlay, Address address);

/* Puts the originals back into the process, or into a child that has a copy of its memory. A byte that has changed
 * since, as when its library was unloaded, is left alone. */
void overlay_restore(const Overlay *overlay, const Target *target);

/* Restores the process, once. It may be running. */
void overlay_lift(Overlay *overlay, const Target *target);

/* Undoes that. */
void overlay_put_back(Overlay *overlay, const Scene *scene);

/* Forgets all, without writing. */
void overlay_clear(Overlay *overlay);
