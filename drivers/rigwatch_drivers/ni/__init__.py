"""NI-DAQmx, through the local driver or the NI gRPC Device Server."""
