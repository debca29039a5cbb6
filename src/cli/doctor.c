/* inquest doctor */
#include "cli/commands.h"

#include "cli/files.h"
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

static Error *perform(const char *json_path)
{
    CLEANUP(result_close) Result json;
    Error *error = result_open(&json, json_path, false);
    if (error)
        return error;
    CLEANUP(abilities_deinit) AbilityList abilities = doctor_examine();
    if (!is_standard_output(json_path))
        text_write_abilities(cli_text_output(stdout), &abilities);
    if (json.stream)
        json_write_abilities(json.stream, &abilities);
    return (error = result_commit(&json)) ? error : finish_stream(stdout, "standard output");
}

static int command_doctor(char **words)
{
    const char *json = NULL;
    Arguments arguments;
    Error *error = arguments_parse(&syntax, words, (void *)&json, &arguments);
    return arguments.helped || error ? cli_conclude(error, STATUS_BAD_USAGE)
                                     : cli_conclude(perform(json), STATUS_FAILED);
}

const Command doctor_command = {&syntax, "try what this machine allows, and say how to lift each limit",
                                command_doctor};
