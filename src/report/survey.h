/* The totals that cost a walk, each taken when a report first needs it and then kept for the rest
 * of that report. Zeroed, a survey has taken none.
 *
 * The gate stays open, so a report is no snapshot: it shows every command that has been answered,
 * and perhaps part of those that are running. */
#pragma once

#include "report/census.h"
#include "stats/commands.h"

typedef struct CommandUse {
    const Command *command;
    CommandTotals totals;
} CommandUse;

typedef struct CommandUses {
    CommandUse *items; /* the commands that have been called or refused */
    size_t count;
    CommandTotals sum;
} CommandUses;

typedef struct Survey {
    bool has_clients, has_commands;
    ClientCensus clients;
    CommandUses commands;
    DatabaseCensus *databases;
} Survey;

const ClientCensus *survey_clients(Survey *survey);
const CommandUses *survey_commands(Survey *survey);
const DatabaseCensus *survey_databases(Survey *survey);

void survey_free(Survey *survey);
