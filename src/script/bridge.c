#include "script/bridge.h"

#include <math.h>

#include "acl/access.h"
#include "base/real.h"
#include "client/push.h"
#include "config/scripting.h"
#include "dispatch/admission.h"
#include "dispatch/dispatch.h"
#include "dispatch/routing.h"
#include "script/confinement.h"
#include "script/convert.h"
#include "script/isolation.h"
#include "script/tally.h"

/* Exactly, where Lua's own conversion would keep 14 digits. */
static Slice number_text(char storage[DOUBLE_TEXT_SIZE], double number) {
    bool whole = fabs(number) <= 0x1p62 && (double)(int64_t)number == number;
    return LIKELY(whole) ? integer_text(storage, (int64_t)number) : double_text(storage, number);
}

/* Points the call at the Lua function's arguments. Returns NULL, or why they won't do. */
static ALWAYS_INLINE const char *gather_arguments(lua_State *lua, Vm *vm, Call *call) {
    SliceList *arguments = &vm->arguments;
    size_t count = (size_t)lua_gettop(lua);
    if (UNLIKELY(!count)) return "ERR Please specify at least one argument for this call";
    if (UNLIKELY(count > arguments->capacity)) slice_list_grow(arguments, count);
    char *storage = buffer_reserve(&vm->number_texts, count * DOUBLE_TEXT_SIZE);
    for (int i = 0; i < (int)count; i++, storage += DOUBLE_TEXT_SIZE) {
        Slice *argument = &arguments->items[i];
        int type = lua_type(lua, i + 1);
        if (LIKELY(type == LUA_TSTRING)) {
            argument->data = lua_tolstring(lua, i + 1, &argument->length);
        } else if (type == LUA_TNUMBER) {
            *argument = number_text(storage, lua_tonumber(lua, i + 1));
        } else {
            return "ERR Command arguments must be strings or integers";
        }
    }
    call->argv = arguments->items;
    call->argc = count;
    call->command = command_resolve_to_run(arguments->items, count, false);
    return NULL;
}

/* Admission. Each step returns false after writing a refusal to the call's reply. */

static COLD bool refuse_unknown(Call *call) {
    const Command *container = command_find(call->argv[0]);
    if (!container) return call_fail(call, "ERR Unknown command called from script");
    char name[32] = "";
    for (size_t i = 0; container->name[i]; i++) name[i] = ascii_upper(container->name[i]);
    reply_errorf(call->reply, "ERR unknown subcommand '%.*s'. Try %s HELP.",
                 SLICE_PRINT(slice_head(call->argv[1], 128)), name);
    return false;
}

static bool ask_access(Call *call, Vm *vm) {
    if (rights_check(call)) return true;
    const Slice code = S("-NOPERM ");
    Slice refusal = reply_flatten(call->reply, vm_scratch(vm));
    if (!slice_has_prefix(refusal, code)) return false;
    char *reason = mem_copy_text(slice_from(refusal, code.length));
    reply_clear(call->reply);
    reply_raw(call->reply, S("-ERR ACL failure in script: "));
    reply_raw(call->reply, slice_of(reason));
    mem_free(reason);
    return false;
}

/* A script that has begun to write is let finish, whatever has become of memory, disk or replicas.
 * One with declared flags was judged on memory before it started. */
static bool ask_guards(Call *call, const ScriptRun *run) {
    if (run->wrote) return true;
    unsigned flags = call->command->flags;
    if (!(run->routine->flags & SCRIPT_UNDECLARED)) flags &= ~(unsigned)CMD_DENYOOM;
    /* On a cluster's replica, a write is first of all in the wrong place. */
    if (placement == PLACED_BY_SLOT && (flags & CMD_WRITE) && !routing_admit_in_script(call, NULL))
        return false;
    return admission_judge_in_script(call, flags);
}

static ALWAYS_INLINE bool admit(Call *call, const ScriptRun *run) {
    const Command *command = call->command;
    if (UNLIKELY(!command)) return refuse_unknown(call);
    if (UNLIKELY(!command_accepts(command, call->argc))) {
        return call_reject(call, "ERR Wrong number of args calling command from script");
    }
    if (UNLIKELY(command->flags & CMD_NOSCRIPT)) {
        return call_reject(call, "ERR This Valkey command is not allowed from script");
    }
    if (UNLIKELY(call->client->states) && !ask_access(call, run->routine->vm)) return false;
    if (UNLIKELY(run->read_only) && (command->flags & (CMD_WRITE | CMD_MAY_REPLICATE))) {
        return call_reject(call, "ERR Write commands are not allowed from read-only scripts.");
    }
    return ask_guards(call, run);
}

/* After server.set_repl(). */
static COLD void dispatch_for_audience(Call *call, unsigned audience) {
    call->scope->withheld = (uint8_t)(FOR_ALL & ~audience);
    dispatch_nested(call);
    call->scope->withheld = 0;
}

static ALWAYS_INLINE void dispatch(Call *call, ScriptRun *run) {
    if (call->command->flags & CMD_WRITE) run->wrote = true;
    if (LIKELY(run->audience == FOR_ALL)) {
        dispatch_nested(call);
    } else {
        dispatch_for_audience(call, run->audience);
    }
}

/* The same for a run that is confined, or shares the server. */
static ALWAYS_INLINE void dispatch_with_care(Call *call, ScriptRun *run) {
    if (run->is_confined && !confinement_admit_tags(run, call)) return;
    if (run->isolation != ISOLATION_EXCLUSIVE && !isolation_covers(run, call) &&
        !isolation_extend(run, call)) {
        return;
    }
    if (run->is_confined && !confinement_admit_slots(run, call)) return;
    if (run->isolation != ISOLATION_TENTATIVE) {
        dispatch(call, run);
        if (UNLIKELY(call->scope->effects & EFFECT_PUBLISHING) && call->scope->roams)
            push_yield_order(call->scope);
    } else if (UNLIKELY(!tally_dispatch(call))) {
        isolation_strengthen(run);
    }
}

/* The usual answer fits one block, which is kept for the run's next command. */
static void drop_answer(Reply *answer) {
    if (UNLIKELY(answer->parts)) {
        reply_clear(answer);
    } else {
        answer->cursor = answer->open;
    }
}

/* Pushes the command's reply, and returns false if that is an error. */
static bool call_command(lua_State *lua) {
    Vm *vm = vm_of(lua);
    ScriptRun *run = vm->run;
    Reply *answer = &vm->answer;
    Call call = {.reply = answer,
                 .scope = run->call->scope,
                 .client = run->call->client,
                 .flags = CALL_IN_SCRIPT};
    /* Lua may have run out of memory in the middle of the last one. */
    if (UNLIKELY(reply_unsent(answer))) reply_clear(answer);
    answer->protocol = run->protocol;
    answer->limit = (size_t)scripting_settings.memory_limit;

    const char *problem = gather_arguments(lua, vm, &call);
    if (UNLIKELY(problem)) {
        push_wrapped(lua, S("err"), slice_of(problem));
        return false;
    }
    if (LIKELY(admit(&call, run))) {
        if (run->isolation == ISOLATION_EXCLUSIVE && !run->is_confined) {
            dispatch(&call, run);
        } else {
            dispatch_with_care(&call, run);
        }
    }
    if (UNLIKELY(answer->overflowed)) {
        reply_clear(answer);
        reply_error(answer, "ERR the command's reply is larger than script-memory-limit");
    }
    if (UNLIKELY(!reply_unsent(answer))) reply_null(answer);
    Slice reply = reply_flatten(answer, vm_scratch(vm));
    bool succeeded = reply.data[0] != '-';
    if (run->isolation == ISOLATION_TENTATIVE) {
        if (UNLIKELY(!succeeded))
            isolation_strengthen(run); /* errors are counted, and some logged */
        if (UNLIKELY(run->restarts)) {
            reply_clear(answer);
            run_abort(lua);
        }
    }
    convert_from_reply(lua, reply);
    drop_answer(answer);
    return succeeded;
}

int bridge_call(lua_State *lua) {
    return LIKELY(call_command(lua)) ? 1 : lua_error(lua);
}

int bridge_pcall(lua_State *lua) {
    call_command(lua);
    return 1;
}

int bridge_acl_check(lua_State *lua) {
    Vm *vm = vm_of(lua);
    const Call *outer = vm->run->call;
    Call call = {0};
    const char *problem = gather_arguments(lua, vm, &call);
    if (problem) return run_raise(lua, problem);
    if (!call.command)
        return run_raise(lua, "ERR Invalid command passed to server.acl_check_cmd()");
    if (!command_accepts(call.command, call.argc)) {
        return run_raise(lua, "ERR Wrong number of args for server.acl_check_cmd()");
    }
    lua_pushboolean(
        lua, access_permits(outer->client, call.command, call.argv, call.argc, outer->scope->db));
    return 1;
}
