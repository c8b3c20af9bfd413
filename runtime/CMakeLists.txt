target_include_directories(sleet PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                 PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(sleet PRIVATE SLEET_VERSION="${PROJECT_VERSION}")
target_sources(sleet PRIVATE
  context.c deadline.c record.c thread.c
  plan/builder.c plan/declare.c plan/graph.c plan/partition.c plan/place.c plan/plan.c
  plan/inputs.c plan/signature.c
  transport/cluster_key.c transport/control_link.c transport/endpoint.c transport/sockets.c
  transport/columns.c transport/courier.c transport/pair.c transport/parcel.c transport/zeromq.c
  worker/bolt.c worker/channel.c worker/emit.c worker/frames.c worker/hold.c worker/lane.c worker/pace.c
  worker/reject.c worker/route.c worker/services.c worker/spout.c worker/task.c worker/waker.c
  worker/wiring.c worker/worker.c
  recovery/claim.c recovery/epoch.c
  recovery/acker.c recovery/files.c recovery/folder.c recovery/manifest.c recovery/part.c
  recovery/restore.c recovery/save.c recovery/tree.c
  supervisor/cluster.c supervisor/coordinator.c supervisor/launch.c supervisor/signals.c
  supervisor/agent.c supervisor/board.c supervisor/local_crew.c supervisor/remote_crew.c
  supervisor/station.c supervisor/worker_process.c
  embedded/inlet.c embedded/job.c
  monitor/account.c monitor/control.c monitor/diagnosis.c monitor/figures.c monitor/jobs_folder.c
  monitor/log.c monitor/monitor.c monitor/progress.c monitor/report.c monitor/status.c
  monitor/view.c monitor/watch.c monitor/wording.c
  cli/describe.c cli/flags.c cli/main.c cli/nomad.c
)
add_subdirectory(http)
