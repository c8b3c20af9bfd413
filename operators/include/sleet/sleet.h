/* All of Sleet but <sleet/harness.h>, which is for tests. A connector with a library of its own
 * must also be linked: sleet::mqtt and so on. */
#ifndef SLEET_SLEET_H
#define SLEET_SLEET_H

#include <sleet/batch.h>
#include <sleet/batch_query.h>
#include <sleet/bloom.h>
#include <sleet/bolts.h>
#include <sleet/cluster.h>
#include <sleet/codec.h>
#include <sleet/connector.h>
#include <sleet/csv_store.h>
#include <sleet/dedup.h>
#include <sleet/fault.h>
#include <sleet/file_sink.h>
#include <sleet/file_spout.h>
#include <sleet/framed.h>
#include <sleet/job.h>
#include <sleet/journal.h>
#include <sleet/json.h>
#include <sleet/line_protocol.h>
#include <sleet/location.h>
#include <sleet/merge.h>
#include <sleet/pool.h>
#include <sleet/program.h>
#include <sleet/table.h>
#include <sleet/text.h>
#include <sleet/thread.h>
#include <sleet/time_heap.h>
#include <sleet/time_join.h>
#include <sleet/window.h>
#include <sleet/zeromq.h>

/* An installation has only the connectors that were built. */
#if __has_include(<sleet/influx.h>)
#include <sleet/influx.h>
#endif
#if __has_include(<sleet/kafka.h>)
#include <sleet/kafka.h>
#endif
#if __has_include(<sleet/mqtt.h>)
#include <sleet/mqtt.h>
#endif
#if __has_include(<sleet/postgres.h>)
#include <sleet/postgres.h>
#endif
#if __has_include(<sleet/redis.h>)
#include <sleet/redis.h>
#endif
#if __has_include(<sleet/sqlite.h>)
#include <sleet/sqlite.h>
#endif

#endif
