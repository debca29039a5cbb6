/* inquest doctor */
#include "cli/commands.h"

#include "doctor/doctor.h"
#include "report/abilities.h"

static const Option options[] = {
    {"json", "FILE", "also write the result as JSON; - prints it in place of the text", OPTION_TEXT, .offset = 0},
    {0},
};

static const Syntax syntax = {
    .name = "doctor",
    .usage =
        "[OPTION]...\n\nTries each thing that inquest needs of this machine and user, on processes of its own, and\n"
        "gives the cure for each that is missing.",
    .epilogue = "Exit status: 0 done, even if something is missing; 1 failed, 2 bad usage.",
    .options = options,
    .has_no_operands = true};

static void list(FILE *text, FILE *json)
{
    CLEANUP(abilities_deinit) AbilityList abilities = doctor_examine();
    if (text)
        text_write_abilities(cli_text_output(text), &abilities);
    if (json)
        json_write_abilities(json, &abilities);
}

static int command_doctor(char **words)
{
    return cli_list(&syntax, words, list);
}

const Command doctor_command = {&syntax, "try what this machine allows, and say how to lift each limit",
                                command_doctor};
