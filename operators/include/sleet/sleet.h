/* All of Sleet's core. A connector with a library of its own has its own header and target. */
#ifndef SLEET_SLEET_H
#define SLEET_SLEET_H

#include <sleet/batch_query.h>
#include <sleet/bloom.h>
#include <sleet/cluster.h>
#include <sleet/codec.h>
#include <sleet/dedup.h>
#include <sleet/file_sink.h>
#include <sleet/file_spout.h>
#include <sleet/job.h>
#include <sleet/journal.h>
#include <sleet/merge.h>
#include <sleet/table.h>
#include <sleet/text.h>
#include <sleet/thread.h>
#include <sleet/time_heap.h>
#include <sleet/time_join.h>
#include <sleet/window.h>
#include <sleet/zeromq.h>

#endif
