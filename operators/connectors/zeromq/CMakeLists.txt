target_sources(sleet PRIVATE zeromq_sink.c zeromq_socket.c zeromq_spout.c)
