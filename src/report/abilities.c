#include "report/abilities.h"

#include "report/json_parts.h"
#include "report/text_parts.h"

void text_write_abilities(TextOutput out, const AbilityList *abilities)
{
    VECTOR_EACH (ability, abilities) {
        AUTO_FREE char *name = format_text("%-14s ", ability->name);
        put(out, ability->cure ? RED : GREEN, ability->cure ? "missing " : "ok      ");
        put_line(out, BOLD, name, ability->result);
        if (ability->cure)
            put_line(out, BOLD, "                 cure: ", ability->cure);
    }
}

void json_write_abilities(FILE *stream, const AbilityList *abilities)
{
    json_t *root = json_object(), *all = add_array(root, "abilities");
    VECTOR_EACH (ability, abilities) {
        json_t *object = add_object(all, NULL);
        set_text(object, "name", ability->name);
        json_object_set_new(object, "works", json_boolean(!ability->cure));
        set_text(object, "result", ability->result);
        set_text(object, "cure", ability->cure);
    }
    write_document(stream, &(FindingList){0}, root);
}
