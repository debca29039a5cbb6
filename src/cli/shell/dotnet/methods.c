/* The commands about .NET's methods. */
#include "cli/shell/shell.h"

#include <stdlib.h>

#include "cli/shell/dotnet/operands.h"
#include "dotnet/loader.h"
#include "dotnet/method_code.h"

enum { MAX_INSTRUCTION_TEXT = 16 * KIB };

static Error *find_method(Runtime *runtime, Address address, SosMethod *method)
{
    return method_at(runtime, address, method)
               ? NULL
               : runtime_error(runtime, "no method descriptor is at 0x%lx; 'name2ee' and 'ip2md' give them", address);
}

static void write_name(Sheet *sheet, Runtime *runtime, const SosMethod *method)
{
    AUTO_FREE char *name = method_descriptor_name(runtime, method);
    sos_field(sheet, "method", "MethodDesc", ADDRESS(method->address));
    sos_field(sheet, "name", "Method Name", TEXT(name));
}

static void write_method(Sheet *sheet, Runtime *runtime, const SosMethod *method)
{
    static const Column columns[] = {{"code", "CodeAddr", -16}, {"size", "Size", 7}, {"tier", "Tier", 0}, {0}};
    write_name(sheet, runtime, method);
    sos_field(sheet, "method_table", "MethodTable", ADDRESS(method->type));
    sos_field(sheet, "token", "mdToken", HEX(method->token, 8));
    sos_field(sheet, "module", "Module", ADDRESS(method->module));
    sos_field(sheet, "jitted", "IsJitted", FLAG(method->has_code != 0));
    if (!method->has_code)
        return;
    sos_field(sheet, "code", "Current CodeAddr", ADDRESS(method->code));
    CodeVersions versions = method_versions(runtime, method->address);
    sheet_line(sheet, "Version History:");
    sheet_table(sheet, "versions", columns);
    VECTOR_EACH (version, &versions) {
        Range code = method_code_at(runtime, version->code).range;
        SHEET_ROW(sheet, ADDRESS(version->code), code.end > code.start ? NUMBER(code.end - code.start) : UNKNOWN,
                  TEXT(version->tier));
    }
    sheet_end(sheet);
    free(versions.items);
}

static Error *dump_method(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address;
    SosMethod method;
    Error *error = managed_operands(shell, request, NULL, 1, &address, &runtime);
    if (!error && !(error = find_method(runtime, address, &method)))
        write_method(&shell->sheet, runtime, &method);
    return error;
}

static void write_source(Sheet *sheet, Subject *subject, Address address)
{
    ManagedCode *code = subject->scene.managed;
    const ManagedPlace *place = code ? managed_code_at(code, address, true).place : NULL;
    if (!place)
        return;
    AUTO_FREE RecordStack *raw = NEW(RecordStack);
    raw->present = true;
    raw->frames[raw->count++] = (RecordFrame){.pc = address, .module = NO_MODULE, .exact = true, .managed = place};
    int pid = target_is_live(subject->target) ? target_pid(subject->target) : 0;
    CLEANUP(call_stack_deinit) CallStack stack = symbolize_stack(subject->symbolizer, raw, NULL, pid, NULL);
    const Frame *frame = stack.frames.count ? stack.frames.items : &(Frame){0};
    sos_field(sheet, "il_offset", "IL offset", place->il_offset != NO_IL_OFFSET ? NUMBER(place->il_offset) : UNKNOWN);
    if (!frame->file)
        return;
    sheet_line(sheet, "Source file: %s @ %d", frame->file, (int)frame->line);
    sheet_field(sheet, "file", NULL, TEXT(frame->file));
    sheet_field(sheet, "line", NULL, NUMBER(frame->line));
}

static Error *method_of_address(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address;
    SosMethod method;
    Error *error = managed_operands(shell, request, NULL, 1, &address, &runtime);
    if (error)
        return error;
    MethodCode code = method_code_at(runtime, address);
    if (!method_at(runtime, code.descriptor, &method))
        return runtime_error(runtime, "0x%lx is in no managed method; 'whatis %lx' tells what is there", address,
                             address);
    write_method(&shell->sheet, runtime, &method);
    if (code.range.start == code.range.end) {
        sos_field(&shell->sheet, "stub", "A stub that leads there", FLAG(true));
        return NULL;
    }
    sos_field(&shell->sheet, "offset", "Offset", NUMBER(address - code.range.start));
    write_source(&shell->sheet, &shell->subject, address);
    return NULL;
}

static const char *token_text(char *buffer, Metadata *metadata, Token token, Token method)
{
    Writer writer = writer_over(buffer, MAX_INSTRUCTION_TEXT);
    if (token)
        il_write_token(&writer, metadata, token, method);
    return token ? buffer : NULL;
}

static Error *write_instructions(Sheet *sheet, const IlBody *body, Metadata *metadata, Token method)
{
    static const Column columns[] = {{"offset", NULL, 0}, {NULL, "", -8}, {"text", "", 0}, {0}};
    sheet_table(sheet, "instructions", columns);
    for (uint32_t offset = 0, next; offset < cursor_left(&body->code) && !sheet_is_abandoned(sheet); offset = next) {
        char text[MAX_INSTRUCTION_TEXT];
        Writer writer = WRITER_OVER(text);
        if (!(next = il_write_instruction(&writer, body, offset, metadata, method)))
            return error_create(0, "there is no valid instruction at IL_%04x", offset);
        AUTO_FREE char *label = format_text("IL_%04x:", offset),
                       *whole = format_text("%s%s", text, writer.overflowed ? "..." : "");
        SHEET_ROW(sheet, NUMBER(offset), TEXT(label), TEXT(whole));
    }
    sheet_end(sheet);
    return NULL;
}

static void write_clauses(Sheet *sheet, IlBody *body, Metadata *metadata, Token method)
{
    static const Column columns[] = {{"kind", NULL, 0},
                                     {"type", NULL, 0},
                                     {"try_start", NULL, 0},
                                     {"try_end", NULL, 0},
                                     {"handler_start", NULL, 0},
                                     {"handler_end", NULL, 0},
                                     {"filter", NULL, 0},
                                     {NULL, "", 0},
                                     {0}};
    sheet_table(sheet, "clauses", columns);
    for (IlClause clause; il_next_clause(body, &clause);) {
        char buffer[MAX_INSTRUCTION_TEXT];
        const char *type = token_text(buffer, metadata, clause.type, method);
        AUTO_FREE char *what = clause.filter ? format_text(" IL_%04x", clause.filter)
                                             : format_text("%s%s", type ? " " : "", type ? type : ""),
                       *line = format_text(".try IL_%04lx to IL_%04lx %s%s handler IL_%04lx to IL_%04lx",
                                           clause.protected.start, clause.protected.end, clause.kind, what,
                                           clause.handler.start, clause.handler.end);
        SHEET_ROW(sheet, TEXT(clause.kind), TEXT(type), NUMBER(clause.protected.start), NUMBER(clause.protected.end),
                  NUMBER(clause.handler.start), NUMBER(clause.handler.end),
                  clause.filter ? NUMBER(clause.filter) : UNKNOWN, TEXT(line));
    }
    sheet_end(sheet);
}

static Error *dump_il(Shell *shell, const Request *request)
{
    Runtime *runtime;
    Address address;
    SosMethod method;
    IlBody body;
    AUTO_FREE void *bytes = NULL;
    Error *error = managed_operands(shell, request, NULL, 1, &address, &runtime);
    if (error || (error = find_method(runtime, address, &method)) ||
        (error = method_il(runtime, &method, &body, &bytes)))
        return error;
    Sheet *sheet = &shell->sheet;
    Metadata *metadata = method.is_dynamic ? NULL : loader_metadata(runtime, loader_module(runtime, method.module));
    char locals[MAX_INSTRUCTION_TEXT];
    write_name(sheet, runtime, &method);
    sos_size_field(sheet, "size", "Size", cursor_left(&body.code));
    sos_field(sheet, "max_stack", "Max stack", NUMBER(body.max_stack));
    sos_field(sheet, "locals", "Locals", TEXT(token_text(locals, metadata, body.locals, method.token)));
    if (!(error = write_instructions(sheet, &body, metadata, method.token)))
        write_clauses(sheet, &body, metadata, method.token);
    return error;
}

const ShellCommand method_commands[] = {
    {"dumpmd", "METHODDESC", "show a method, and where and how it has been compiled", "dumpmd 7f8b81f24618",
     NEEDS_STILLNESS, dump_method, NULL},
    {"ip2md", "ADDRESS", "show the method whose code is at an address", "ip2md 7f8b81e722f4", NEEDS_STILLNESS,
     method_of_address, NULL},
    {"dumpil", "METHODDESC", "list a method's IL", "dumpil 7f8b81f24618", NEEDS_STILLNESS, dump_il, NULL},
    {0},
};
