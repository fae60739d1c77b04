/* The figures of CLUSTER INFO. Outside cluster mode there are none. */
#pragma once

#include "report/figure.h"

void report_cluster_info(Report *report);
