"""Hardware: the Source, Drive and Load protocols, and the NI-DAQmx and FC 302 drivers."""
