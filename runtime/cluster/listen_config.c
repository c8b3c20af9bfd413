#include "runtime/cluster/remote.h"
#include "runtime/transport/transport.h"

sleet_status listen_config_read(const sleet_options *options, listen_config *out,
                                sleet_error *err) {
    if (!options->state)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "%s needs --state, with a folder that all hosts mount",
                               options->worker_of ? "--worker-of" : "--listen");
    if (options->worker_of && options->monitor)
        return sleet_error_set(err, SLEET_ERR_INVALID,
                               "--monitor is for the coordinator, which has all the metrics");
    sleet_error cause;
    const char *address = options->listen ? options->listen : "127.0.0.1";
    if (endpoint_resolve(address, &out->endpoint, &cause) != SLEET_OK)
        return sleet_error_set(err, SLEET_ERR_INVALID, "--listen: %s", cause.message);
    out->has_key = options->cluster_key_file != NULL;
    if (out->has_key) return cluster_key_read(options->cluster_key_file, &out->key, err);
    if (out->endpoint.is_loopback) return SLEET_OK;
    return sleet_error_set(err, SLEET_ERR_INVALID,
                           "--listen %s is beyond loopback, so it needs --cluster-key FILE; "
                           "`sleet keygen FILE` makes one",
                           address);
}

sleet_status listen_config_try(const listen_config *config, sleet_error *err) {
    transport *trial = NULL;
    SLEET_TRY(
        transport_new_zeromq(config->endpoint.text, listen_config_key(config), 0, &trial, err));
    transport_free(trial);
    return SLEET_OK;
}
