"""NI devices behind a gRPC server that the unmodified nidaqmx package can talk to."""
