#include "report/survey.h"

const ClientCensus *survey_clients(Survey *survey) {
    if (!survey->has_clients) survey->clients = clients_census();
    survey->has_clients = true;
    return &survey->clients;
}

const CommandUses *survey_commands(Survey *survey) {
    CommandUses *uses = &survey->commands;
    if (survey->has_commands) return uses;
    survey->has_commands = true;
    Buffer list = {0};
    for (size_t id = stats_next_used(0); id < command_count(); id = stats_next_used(id + 1)) {
        CommandUse use = {command_at(id), stats_totals(command_at(id))};
        buffer_append(&list, (Slice){(const char *)&use, sizeof use});
        uses->sum.calls += use.totals.calls;
        uses->sum.microseconds += use.totals.microseconds;
    }
    uses->items = (CommandUse *)list.data;
    uses->count = list.length / sizeof(CommandUse);
    return uses;
}

const DatabaseCensus *survey_databases(Survey *survey) {
    if (!survey->databases) survey->databases = databases_census();
    return survey->databases;
}

void survey_free(Survey *survey) {
    mem_free(survey->commands.items);
    mem_free(survey->databases);
}
