#include "code/steer/overlay.h"

#include <stdlib.h>

#include "target/write.h"

const Replaced *overlay_at(const Overlay *overlay, Address address)
{
    size_t place = index_find(&overlay->places, address);
    return place == NOT_INDEXED ? NULL : &overlay->bytes.items[place];
}

Error *overlay_write(Overlay *overlay, const Scene *scene, Address address, const void *bytes, size_t size)
{
    AUTO_FREE uint8_t *originals = allocate(size, 1);
    if (target_read(scene->target, address, originals, size) != size)
        return error_create(0, "cannot read 0x%lx", address);
    Error *error = target_write(scene->target, &scene->mappings, address, bytes, size);
    for (size_t i = 0; !error && i < size; i++) {
        if (originals[i] == ((const uint8_t *)bytes)[i])
            continue;
        size_t place = index_intern(&overlay->places, address + i, overlay->bytes.count);
        if (place == overlay->bytes.count)
            *VECTOR_ADD(&overlay->bytes) = (Replaced){address + i, originals[i], 0};
        overlay->bytes.items[place].replacement = ((const uint8_t *)bytes)[i];
    }
    return error;
}

void overlay_restore(const Overlay *overlay, const Target *target)
{
    CLEANUP(mappings_deinit) MappingList mappings = {0};
    if (overlay->bytes.count > 0)
        error_destroy(target_mappings(target, &mappings));
    VECTOR_EACH (byte, &overlay->bytes) {
        uint8_t now;
        if (target_read(target, byte->address, &now, 1) == 1 && now == byte->replacement && now != byte->original)
            error_destroy(target_write(target, &mappings, byte->address, &byte->original, 1));
    }
}

void overlay_lift(Overlay *overlay, const Target *target)
{
    if (!overlay->is_lifted)
        overlay_restore(overlay, target);
    overlay->is_lifted = true;
}

void overlay_put_back(Overlay *overlay, const Scene *scene)
{
    VECTOR_EACH (byte, &overlay->bytes) {
        uint8_t now;
        if (target_read(scene->target, byte->address, &now, 1) == 1 && now == byte->original)
            error_destroy(target_write(scene->target, &scene->mappings, byte->address, &byte->replacement, 1));
    }
    overlay->is_lifted = false;
}

void overlay_clear(Overlay *overlay)
{
    free(overlay->bytes.items);
    index_deinit(&overlay->places);
    *overlay = (Overlay){0};
}
