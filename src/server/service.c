#include "server/service.h"

#include "executor/executor.h"

extern const Service access_service, scripting_service, memory_service, persistence_service,
    aof_service, replication_service, tls_service, process_service, incidents_service,
    cluster_identity_service, cluster_service;

static const Service *const services[] = {
    &access_service,      &scripting_service, &memory_service,      &cluster_identity_service,
    &persistence_service, &aof_service,       &replication_service, &tls_service,
    &cluster_service,     &process_service,   &incidents_service,
};

bool services_start(void) {
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        if (services[i]->start && !services[i]->start()) return false;
    }
    return true;
}

void services_tick(void) {
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        this_executor->errand = services[i]->name;
        if (services[i]->tick) services[i]->tick();
    }
    this_executor->errand = NULL;
}

void services_before_send(void) {
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        if (services[i]->before_send) services[i]->before_send();
    }
}

bool services_stop(unsigned options) {
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        if (services[i]->stop && !services[i]->stop(options)) return false;
    }
    return true;
}
