target_include_directories(sleet PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                 PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(sleet PRIVATE SLEET_VERSION="${PROJECT_VERSION}")
target_sources(sleet PRIVATE
  connector.c fault.c log.c pool.c record.c thread.c waker.c
  plan/builder.c plan/context.c plan/declare.c plan/graph.c plan/inputs.c plan/partition.c
  plan/place.c plan/plan.c plan/signature.c
  transport/batch_frame.c transport/cluster_key.c transport/control_link.c transport/endpoint.c
  transport/message.c transport/pair.c transport/peer_links.c transport/sockets.c transport/zeromq.c
  storage/epoch.c storage/files.c storage/folder.c storage/manifest.c storage/part.c
  metrics/account.c metrics/report.c
  worker/acker.c worker/bolt.c worker/channel.c worker/claim.c worker/emit.c worker/frames.c
  worker/hold.c worker/key_table.c worker/keyed.c worker/pace.c worker/process.c worker/timers.c
  worker/reject.c worker/reporter.c worker/restore.c
  worker/route.c worker/save.c worker/services.c worker/spout.c worker/task.c worker/tree.c
  worker/watch.c worker/wiring.c worker/worker.c
  coordinator/coordinator.c
  monitor/control.c monitor/diagnosis.c monitor/jobs_folder.c monitor/monitor.c monitor/progress.c
  monitor/status.c monitor/view.c monitor/wording.c
  cluster/agent.c cluster/cluster.c cluster/describe.c cluster/launch.c cluster/listen_config.c
  cluster/local_launcher.c cluster/nomad.c cluster/remote_launcher.c cluster/shared_status.c
  cluster/signals.c cluster/worker_process.c
  embedded/inlet.c embedded/job.c
  cli/flags.c
)
set_source_files_properties(connector.c TARGET_DIRECTORY sleet PROPERTIES
                            COMPILE_DEFINITIONS SLEET_SOVERSION="${SLEET_SOVERSION}")
add_subdirectory(monitor/http)
